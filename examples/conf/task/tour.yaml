# @package _global_
defaults:
  - override /objective: reinforce
  - override /model: mlp_32

task:
  _target_: tour.Tour

optimizer:
  lr: 0.01
data:
  length: 10
  batch_size: 16
  test_length: 50
  curve_lengths: [10, 20, 100]
trainer:
  max_steps: 100
  val_check_interval: 25
