# @package _global_
defaults:
  - override /objective: cmaes
  - override /model: additive

task:
  _target_: openlm.tasks.mip.task.MixedPrograms
  family: roster
  tries: 1
  max_flips: null
  max_work: 1000
  train_work: 50
  features: [gain_per_cost, net_gain, idleness, lowers_cost]
  chooser: network
  max_changes: null
  seconds: 10

decoding: sample
data:
  length: 2000 # variables
  batch_size: 4
  train_size: null
  val_size: 4
  test_length: 2000
  test_size: 4
  curve_lengths: []
trainer:
  max_steps: 130
  val_check_interval: 130
