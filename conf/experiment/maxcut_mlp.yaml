# @package _global_
# An MLP over 24 real features, by evolution strategies.
defaults:
  - override /task: maxcut
  - override /objective: es
  - override /model: mlp_8

task:
  features: 24
  train_flips_per_variable: 100
data:
  length: 100
  curriculum: [100, 300, 500]
  batch_size: 1
trainer:
  max_steps: 900
  val_check_interval: 300
