# @package _global_
# A table policy for random 3-SAT. It starts as probSAT, and evolution improves on that.
defaults:
  - override /task: sat
  - override /objective: es
  - override /model: terms_probsat

task:
  features: [breaks, makes, weighted_breaks, weighted_makes, age]
  train_flips: null
  train_flips_per_variable: 300
  tries: 1
  max_flips: 10000000
objective:
  pairs: 6
  sigma: 0.15
optimizer:
  lr: 0.06
  weight_decay: 0.0
data:
  length: 3000
  density: 4.14
  batch_size: 1
  train_size: null
  val_size: 2
  test_length: 5000
  test_density: 4.17
  test_size: 4
trainer:
  max_steps: 300
  val_check_interval: 300
