ckpt_path: null
init_from: null
ckpt_every: 100
val_target: auto
seed: 0
rollout: auto
decoding: sample
cuda_paths: auto
compile: false
optimizer:
  lr: 0.02
  weight_decay: 0.1
  schedule: one_cycle
model:
  hidden_dim: 8
  depth: 1
  embedding_dim: null
objective:
  _target_: openlm.learn.es.Evolution
  pairs: 8
  sigma: 0.05
  tries: 1
data:
  _target_: data_modules.InstanceDataModule
  length: 20
  density: 6
  batch_size: 1
  train_size: null
  curriculum: null
  val_size: 2
  test_length: 20
  test_density: 10
  test_size: 2
  test_seed: 0
  curve_lengths: []
  curve_size: 256
  train_path: null
  val_path: null
  test_path: null
trainer:
  accelerator: auto
  devices: 1
  num_nodes: 1
  strategy: auto
  precision: 32-true
  max_steps: 2
  max_time: null
  accumulate_grad_batches: 1
  gradient_clip_val: null
  val_check_interval: 300
  limit_val_batches: null
  num_sanity_val_steps: 0
  log_every_n_steps: 10
  enable_progress_bar: true
  deterministic: null
logger:
  kind: csv
task:
  _target_: openlm.tasks.maxcut.task.MaxCut
  graphs: uniform
  variety: 0.0
  train_variety: 0.9
  weights: unit
  tries: 20
  max_flips: null
  train_flips: null
  flips_per_variable: 200
  train_flips_per_variable: 100
  features: 24
  stay: true
  picks: 1
  format: null
  columns: null
  directed: null
  weight_from: null
