# @package _global_
defaults:
  - override /objective: es
  - override /model: mlp_8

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
  train_flips_per_variable: 100
  features: 24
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
  length: 100 # vertices
  density: 6 # the mean degree
  curriculum: [100, 300, 500]
  batch_size: 1
  val_size: 8
  test_length: 1000
  test_density: 10
  test_size: 4
  curve_lengths: []
trainer:
  max_steps: 900
  val_check_interval: 300
