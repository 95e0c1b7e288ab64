# @package _global_
# The paper's comparison: a network that reads the raw instance, and never sees the accumulator.
defaults:
  - override /task: openxor
  - override /model: transformer

task:
  raw: true
optimizer:
  lr: 0.003
  schedule: linear
data:
  batch_size: 8
  val_size: 32
  test_size: 100
  curve_lengths: [128, 512]
  curve_size: 100
trainer:
  max_steps: 2000
  val_check_interval: 250
  gradient_clip_val: 1.0
