# @package _global_
defaults:
  - override /objective: reinforce
  - override /model: mlp_32

task:
  _target_: openlm.tasks.sat.task.SAT
  tries: 25 # searches of each test formula
  max_flips: 100000 # in each of them
  train_flips: 400 # in a search during training
  flips_per_variable: 200 # these two give the limit where the one above is null
  train_flips_per_variable: 50
  formulas: uniform # or coloring: encoded graphs, for which density and clause_size do not count
  clause_size: 3 # of uniform formulas
  simplify: false # unit propagation and pure literals before the search
  # What the policy sees and may do. Evaluation takes them from its ckpt.
  features: 12 # or 24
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
