# @package _global_
# An MLP over 24 real features, by evolution strategies.
defaults:
  - override /task: coloring
  - override /objective: es
  - override /model: mlp_8

task:
  features: 24
  train_variety: 0.5
  train_flips_per_variable: 50
data:
  length: 200
  density: 4.4
  curriculum: [100, 300, 1000, 1000]
  val_size: 8
trainer:
  val_check_interval: 200
