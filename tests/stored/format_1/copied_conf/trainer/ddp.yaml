defaults:
  - default

strategy: ddp
devices: auto # every GPU; on a CPU, set the number of ranks
