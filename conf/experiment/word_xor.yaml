# @package _global_
# OpenXOR on 3-bit words, where the width of the network matters.
defaults:
  - override /model: mlp_256

task:
  word_bits: 3
  window: 12
  mask_window: true
model:
  depth: 3
optimizer:
  lr: 5e-3
  schedule: one_cycle
data:
  batch_size: 16
  curve_lengths: [128, 512, 2048]
trainer:
  max_steps: 2500
  val_check_interval: 500
  log_every_n_steps: 25
