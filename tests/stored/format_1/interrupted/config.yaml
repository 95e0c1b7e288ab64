ckpt_path: null
ckpt_every: 100
seed: 0
rollout: auto
decoding: greedy
optimizer:
  lr: 0.001
  weight_decay: 0.01
  schedule: one_cycle
model:
  hidden_dim: 32
  depth: 2
  embedding_dim: 8
objective:
  _target_: openlm.objectives.Imitation
data:
  _target_: data_modules.InstanceDataModule
  length: 64
  density: 0.01
  batch_size: 8
  train_size: null
  val_size: 8
  test_length: 64
  test_density: 0.01
  test_size: 4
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
  max_steps: 20
  max_time: null
  accumulate_grad_batches: 1
  gradient_clip_val: null
  val_check_interval: 10
  limit_val_batches: null
  num_sanity_val_steps: 0
  log_every_n_steps: 10
  enable_progress_bar: true
  deterministic: null
logger:
  kind: csv
task:
  _target_: openlm.tasks.openxor.task.OpenXOR
  word_bits: 1
  window: 5
  see_constraint: true
  see_position: false
  mask_window: false
  teacher: reachable
  stop_at_violation: false
