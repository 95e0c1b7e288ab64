defaults:
  - _self_
  - common

ckpt_path: null
init_from: null
ckpt_every: 100
val_target: auto

hydra:
  job:
    name: train
