defaults:
  - _self_
  - solver: policy
  - common

# For solvers with a policy: a path, latest (this task's newest run under outputs/) or bundled.
ckpt_path: latest

hydra:
  job:
    name: evaluate
