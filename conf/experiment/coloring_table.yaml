# @package _global_
# The bundled colouring policy. It has one set of weights for three colours and one for many. Both
# start as focused Metropolis search, and CMA-ES improves on that.
defaults:
  - override /task: coloring
  - override /objective: cmaes
  - override /model: terms_metropolis

task:
  features: [breaks, makes, weighted_breaks, weighted_makes, time_away, log_values]
  train_variety: 0.6
  train_flips_per_variable: 200
data:
  length: 2000
  density: 4.35
  curriculum: null
  batch_size: 2
  val_size: 2
trainer:
  max_steps: 600
  val_check_interval: 600
