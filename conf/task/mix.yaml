# @package _global_
defaults:
  - override /objective: es
  - override /model: mlp_8

task:
  _target_: openlm.tasks.mix.task.Mix
  parts:
    sat: {share: 1, scale: 2, density: 4.15}
    coloring: {share: 1, scale: 1, density: 4.4}
    maxcut: {share: 1, scale: 0.5, density: 6}
  tries: 2
  max_flips: null
  train_flips: null
  flips_per_variable: 200
  train_flips_per_variable: 50
  features: 24
  stay: true
  picks: 1

decoding: sample
optimizer:
  lr: 0.02
  weight_decay: 0.1
  schedule: one_cycle
data:
  length: 500
  curriculum: [200, 500, 500]
  batch_size: 2
  val_size: 12
  test_length: 500
  test_size: 30
  curve_lengths: []
trainer:
  max_steps: 600
  val_check_interval: 200
