# @package _global_
# The bundled policy. Its weights vary with a vertex's degree and with the search's progress. It
# starts as a Metropolis rule that cools, and CMA-ES improves on that.
defaults:
  - override /objective: cmaes_wide
  - override /model: terms_cooling

task:
  _target_: openlm.tasks.maxcut.task.MaxCut
  graphs: uniform
  variety: 0.0
  train_variety: 0.9
  weights: unit
  tries: 20
  max_flips: null
  train_flips: null
  flips_per_variable: 200
  train_flips_per_variable: 300
  features: [net_breaks, net_makes, age, log_degree, progress]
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
  length: 600 # vertices
  density: 6 # the mean degree
  batch_size: 2
  val_size: 8
  test_length: 1000
  test_density: 10
  test_size: 4
  curve_lengths: []
trainer:
  max_steps: 400
  val_check_interval: 400
