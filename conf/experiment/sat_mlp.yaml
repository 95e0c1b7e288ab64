# @package _global_
# An MLP over 12 real features, by REINFORCE. It is the bundled policy for structured formulas.
defaults:
  - override /task: sat
  - override /objective: reinforce
  - override /model: mlp_32

task:
  features: 12
  train_flips: 400
  train_flips_per_variable: 50
model:
  depth: 1
optimizer:
  lr: 5e-3
  weight_decay: 0.01
data:
  length: 100
  density: 4.26
  batch_size: 16
  train_size: 1500
  val_size: 16
trainer:
  max_steps: 150
  val_check_interval: 50
