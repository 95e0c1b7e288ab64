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
  lr: 0.001
  weight_decay: 0.01
  schedule: constant
model:
  _target_: openlm.networks.additive.Additive
  sets: 2
  terms:
  - feature: 0
    unit: 2
    start: 1
  - feature: 0
    up_to: 63
    unit: 4
  - feature: 0
    up_to: 64
    unit: 4
  - feature: 1
    unit: 2
    start: 0.5
  - feature: 1
    up_to: 31
    unit: 4
  - feature: 2
    unit: 0.5
    start: 0.5
  - feature: 2
    up_to: 0
    unit: 8
    start: -2
  - feature: 2
    up_to: 1
    unit: 8
    start: -1
  - feature: 2
    up_to: 2
    unit: 2
objective:
  _target_: openlm.learn.cmaes.CMAES
  population: 12
  sigma: 0.3
  tries: 1
  averaged: 0.25
data:
  _target_: data_modules.InstanceDataModule
  length: 20
  density: 0.01
  batch_size: 4
  train_size: null
  curriculum: null
  val_size: 2
  test_length: 20
  test_density: 0.01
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
  val_check_interval: 130
  limit_val_batches: null
  num_sanity_val_steps: 0
  log_every_n_steps: 10
  enable_progress_bar: true
  deterministic: null
logger:
  kind: csv
task:
  _target_: openlm.tasks.maxsat.task.MaxSAT
  family: maxsat
  tries: 1
  max_flips: null
  max_work: 1
  train_work: 1
  features:
  - gain_per_cost
  - net_gain
  - idleness
  - lowers_cost
