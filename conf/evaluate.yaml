defaults:
  - _self_
  - solver: policy
  - common

# For solvers with a policy: a path, bundled, or latest or best (of this task's newest run).
ckpt_path: latest
predictions: true # whether predictions.jsonl is written

hydra:
  job:
    name: evaluate
