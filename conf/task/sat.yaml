# @package _global_
defaults:
  - override /objective: reinforce
  - override /model: mlp_32

task:
  _target_: openlm.tasks.sat.task.SAT
  tries: 25
  max_flips: 100000
  train_flips: 400
  flips_per_variable: 200
  train_flips_per_variable: 50
  formulas: uniform
  clause_size: 3
  simplify: false
  features: 12
  stay: false
  picks: 1

decoding: sample
mlp_depth: 1 # a network that has no depth goes without
model:
  depth: ${mlp_depth}
optimizer:
  lr: 5e-3
  schedule: one_cycle
data:
  length: 100 # variables
  density: 4.26 # clauses per variable, where random 3-SAT is hardest
  batch_size: 16
  train_size: 1500
  val_size: 16
  test_length: 100
  test_density: 4.26
  test_size: 100
  curve_lengths: []
trainer:
  max_steps: 150
  val_check_interval: 50
