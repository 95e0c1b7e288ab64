defaults:
  - _self_
  - common

# A ckpt to resume from, or auto: resume this folder's run, and skip it if it has finished.
ckpt_path: null
ckpt_every: 100 # steps between saves

hydra:
  job:
    name: train
