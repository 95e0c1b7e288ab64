# @package _global_
# A table that starts as probSAT, and that evolution improves. experiment=sat_table, which is the
# bundled policy, adds 5-SAT to this.
defaults:
  - override /objective: es_wide
  - override /model: terms_probsat

task:
  _target_: openlm.tasks.sat.task.SAT
  tries: 25
  max_flips: 100000
  train_flips: null
  flips_per_variable: 200
  train_flips_per_variable: 300
  formulas: uniform
  clause_size: 3
  simplify: false
  features: [breaks, makes, weighted_breaks, weighted_makes, age, nogood_size]
  stay: false
  picks: 1

decoding: sample
optimizer:
  lr: 0.06
  weight_decay: 0.0
  schedule: one_cycle
data:
  length: 3000 # variables
  density: 4.14 # clauses per variable
  batch_size: 1
  val_size: 2
  test_length: 100
  test_density: 4.26 # where random 3-SAT is hardest
  test_size: 100
  curve_lengths: []
trainer:
  max_steps: 560
  val_check_interval: 560
