# @package _global_
defaults:
  - override /model: attention
  - override /objective: preference

task:
  _target_: openlm.tasks.cvrp.task.CVRP
  layout: uniform
  starts: null
  symmetries: 1

optimizer:
  lr: 0.003
  weight_decay: 0.0
  schedule: linear
data:
  length: 50 # customers
  batch_size: 24
  val_size: 64
  test_length: ${data.length}
  test_size: 256
  curve_lengths: [20, 100]
  curve_size: 64
trainer:
  max_steps: 1000
  val_check_interval: 250
  gradient_clip_val: 1.0
ckpt_every: 250
