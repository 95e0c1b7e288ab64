# @package _global_
# A table policy for sparse random graphs with three colours. It starts as focused Metropolis
# search, and evolution improves on that.
defaults:
  - override /task: coloring
  - override /model: terms_metropolis

task:
  features: [breaks, makes, weighted_breaks, weighted_makes, time_away]
  train_variety: 0.0
  train_flips_per_variable: 400
  tries: 1
  max_flips: 10000000
objective:
  pairs: 6
  sigma: 0.15
optimizer:
  lr: 0.06
  weight_decay: 0.0
data:
  length: 2000
  density: 4.35
  curriculum: null
  batch_size: 1
  val_size: 2
trainer:
  max_steps: 300
  val_check_interval: 300
