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
  lr: 0.012
  weight_decay: 0.0
  schedule: one_cycle
model:
  hidden_dim: 8
  depth: 1
  embedding_dim: null
objective:
  _target_: openlm.learn.es.Evolution
  pairs: 8
  sigma: 0.1
  tries: 1
data:
  _target_: data_modules.InstanceDataModule
  length: 60
  density: 0.01
  batch_size: 1
  train_size: null
  curriculum: null
  val_size: 2
  test_length: 60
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
  val_check_interval: 800
  limit_val_batches: null
  num_sanity_val_steps: 0
  log_every_n_steps: 10
  enable_progress_bar: true
  deterministic: null
logger:
  kind: csv
task:
  _target_: openlm.tasks.mix.task.Mix
  parts:
    sat:
      share: 4
      scale: 1
      density: 4.18
      train_flips_per_variable: 150
    coloring:
      share: 0
      scale: 1
      density: 4.4
    maxcut:
      share: 0
      scale: 0.5
      density: 6
    sat5:
      task: sat
      clause_size: 5
      share: 1
      scale: 0.14
      density: 19
      train_flips_per_variable: 200
  tries: 2
  max_flips: null
  train_flips: null
  flips_per_variable: 200
  train_flips_per_variable: 50
  features: 24
  stay: true
  picks: 1
