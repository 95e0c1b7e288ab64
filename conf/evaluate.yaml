defaults:
  - _self_
  - solver: policy
  - common

ckpt_path: latest
predictions: true

hydra:
  job:
    name: evaluate
