# @package _global_
defaults:
  - override /objective: es
  - override /model: mlp_8

task:
  _target_: openlm.tasks.coloring.task.Coloring
  colors: 3
  graphs: uniform
  variety: 0.0
  train_variety: 0.5
  tries: 4
  max_flips: 2000000
  train_flips: null
  flips_per_variable: 200
  train_flips_per_variable: 50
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
  length: 200 # vertices
  density: 4.4 # the mean degree
  curriculum: [100, 300, 1000, 1000]
  batch_size: 2
  val_size: 8
  test_length: 1024
  test_density: 4.4
  test_size: 16
  curve_lengths: []
trainer:
  max_steps: 600
  val_check_interval: 200
