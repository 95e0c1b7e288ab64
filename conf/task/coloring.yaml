# @package _global_
# The bundled policy. It has one set of weights for three colours and one for many. Both start as
# focused Metropolis search, and CMA-ES improves on that.
defaults:
  - override /objective: cmaes
  - override /model: terms_metropolis

task:
  _target_: openlm.tasks.coloring.task.Coloring
  colors: 3
  graphs: uniform
  variety: 0.0
  train_variety: 0.6
  tries: 4
  max_flips: 2000000
  train_flips: null
  flips_per_variable: 200
  train_flips_per_variable: 200
  features: [breaks, makes, weighted_breaks, weighted_makes, time_away, log_values]
  stay: true
  picks: 1
  format: null
  columns: null
  directed: null
  weight_from: null

decoding: sample
optimizer:
  lr: 0.02
  weight_decay: 0.1
  schedule: one_cycle
data:
  length: 2000 # vertices
  density: 4.35 # the mean degree
  batch_size: 2
  val_size: 2
  test_length: 1024
  test_density: 4.4
  test_size: 16
  curve_lengths: []
trainer:
  max_steps: 600
  val_check_interval: 600
