# @package _global_
# The fourth stage of the bundled SAT policy. Give it the ckpt of sat_3 as init_from.
# Most of these searches end in a solution, so that greed is not what is rewarded.
defaults:
  - override /task: mix

task:
  parts:
    sat: {share: 5, scale: 1, density: 4.17, train_flips_per_variable: 400}
    sat5: {task: sat, clause_size: 5, share: 1, scale: 0.14, density: 19.2, train_flips_per_variable: 300}
    coloring: {share: 0}
    maxcut: {share: 0}
objective:
  pairs: 4
  sigma: 0.06
optimizer:
  lr: 0.008
  weight_decay: 0.0
data:
  length: 2000
  curriculum: null
  batch_size: 1
  val_size: 2
  test_length: 2000
  test_size: 2
trainer:
  max_steps: 1200
  val_check_interval: 1200
