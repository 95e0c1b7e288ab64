ckpt_path: null
init_from: null
ckpt_every: 100
val_target: auto
seed: 0
rollout: auto
decoding: greedy
cuda_paths: auto
compile: false
optimizer:
  lr: 0.005
  weight_decay: 0.01
  schedule: one_cycle
model:
  hidden_dim: 8
  depth: 2
  embedding_dim: null
objective:
  _target_: openlm.learn.imitation.Imitation
data:
  _target_: data_modules.InstanceDataModule
  length: 16
  density: 0.01
  batch_size: 16
  train_size: null
  curriculum: null
  val_size: 2
  test_length: 16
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
  val_check_interval: 500
  limit_val_batches: null
  num_sanity_val_steps: 0
  log_every_n_steps: 25
  enable_progress_bar: true
  deterministic: null
logger:
  kind: csv
task:
  _target_: openlm.tasks.openxor.task.OpenXOR
  word_bits: 3
  window: 12
  see_constraint: true
  see_position: false
  mask_window: true
  teacher: reachable
  stop_at_violation: false
