# @package _global_
# The second stage of the bundled SAT policy. Give it the first as init_from.
# Small formulas reward a policy that wanders too much for large ones, so the mix has some of each.
defaults:
  - override /task: mix

task:
  parts:
    sat: {share: 4, scale: 1, density: 4.2, train_flips_per_variable: 250}
    sat_wide: {task: sat, share: 1, scale: 4, density: 4.13, train_flips_per_variable: 120}
    sat5: {task: sat, clause_size: 5, share: 3, scale: 0.08, density: 19.3, train_flips_per_variable: 500}
    coloring: {share: 0}
    maxcut: {share: 0}
objective:
  pairs: 4
  sigma: 0.05
optimizer:
  lr: 0.01
  weight_decay: 0.02
data:
  length: 5000
  curriculum: null
  batch_size: 1
  val_size: 4
  test_length: 5000
  test_size: 4
trainer:
  max_steps: 500
  val_check_interval: 500
