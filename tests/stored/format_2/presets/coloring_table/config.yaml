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
  _target_: openlm.networks.terms.Terms
  blend:
  - 3
  initial:
    excess_0:
    - -2.4
    - -6
    stay: -0.5
objective:
  _target_: openlm.learn.cmaes.CMAES
  population: 12
  sigma: 0.3
  tries: 1
  averaged: 0.25
data:
  _target_: data_modules.InstanceDataModule
  length: 20
  density: 4.35
  batch_size: 2
  train_size: null
  curriculum: null
  val_size: 2
  test_length: 20
  test_density: 4.4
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
  val_check_interval: 600
  limit_val_batches: null
  num_sanity_val_steps: 0
  log_every_n_steps: 10
  enable_progress_bar: true
  deterministic: null
logger:
  kind: csv
task:
  _target_: openlm.tasks.coloring.task.Coloring
  colors: 3
  graphs: uniform
  variety: 0.0
  train_variety: 0.6
  tries: 4
  max_flips: 1000
  train_flips: null
  flips_per_variable: 200
  train_flips_per_variable: 200
  features:
  - breaks
  - makes
  - weighted_breaks
  - weighted_makes
  - time_away
  - log_values
  stay: true
  picks: 1
  format: null
  columns: null
  directed: null
  weight_from: null
