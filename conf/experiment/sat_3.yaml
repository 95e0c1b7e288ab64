# @package _global_
# The third stage of the bundled SAT policy. Give it the ckpt of sat_2 as init_from.
# Most of its formulas are 5-SAT.
defaults:
  - override /task: mix

task:
  parts:
    sat: {share: 2, scale: 1, density: 4.18, train_flips_per_variable: 200}
    sat5: {task: sat, clause_size: 5, share: 3, scale: 0.07, density: 19.2, train_flips_per_variable: 300}
    coloring: {share: 0}
    maxcut: {share: 0}
objective:
  pairs: 6
  sigma: 0.05
optimizer:
  lr: 0.012
  weight_decay: 0.0
data:
  length: 4000
  curriculum: null
  batch_size: 1
  val_size: 2
  test_length: 4000
  test_size: 2
trainer:
  max_steps: 420
  val_check_interval: 420
