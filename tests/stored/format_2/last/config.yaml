ckpt_path: train/checkpoints/last.ckpt
predictions: true
solver:
  _target_: openlm.rollout.PolicySolver
seed: 0
rollout: auto
decoding: sample
cuda_paths: auto
compile: false
data:
  test_length: 1024
  test_density: 4.4
  test_size: 16
  test_seed: 0
  test_path: graph.col
trainer:
  accelerator: auto
  devices: 1
  precision: 32-true
  enable_progress_bar: true
logger:
  kind: csv
task:
  _target_: openlm.tasks.coloring.task.Coloring
  colors: 3
  graphs: uniform
  variety: 0.0
  train_variety: 0.5
  tries: 4
  max_flips: 500
  train_flips: null
  flips_per_variable: 200
  train_flips_per_variable: 50
  features: 24
  stay: true
  picks: 1
model:
  hidden_dim: 8
  depth: 1
  embedding_dim: null
