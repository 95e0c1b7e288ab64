# @package _global_
defaults:
  - override /objective: reinforce

task:
  _target_: memory.Recall

optimizer:
  lr: 0.02
data:
  length: 4
  test_length: 4
  curve_lengths: []
trainer:
  max_steps: 60
  val_check_interval: 20
