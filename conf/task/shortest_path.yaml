# @package _global_
defaults:
  - override /model: message_passing

task:
  _target_: openlm.tasks.shortest_path.task.ShortestPath
  source: null
  graphs: uniform
  weights: uniform
  train_weights: near_ties
  iterations: null
  train_iterations: 10
  sharpening: 1e6
  format: null
  columns: null
  directed: null
  weight_from: null

optimizer:
  lr: 0.02
  weight_decay: 0.0
  schedule: exponential
data:
  length: 16 # nodes
  density: 4 # the mean degree
  val_size: 256
  test_length: 1600
  test_density: 4
  test_size: 32
  curve_lengths: [16, 160]
trainer:
  max_steps: 2000
  val_check_interval: 500
  gradient_clip_val: 1.0
