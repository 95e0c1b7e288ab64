# @package _global_
# The second stage of the bundled SAT policy. Give it the ckpt of sat_1 as init_from.
defaults:
  - override /task: mix

task:
  parts:
    sat: {share: 4, scale: 1, density: 4.18, train_flips_per_variable: 150}
    sat5: {task: sat, clause_size: 5, share: 1, scale: 0.14, density: 19, train_flips_per_variable: 200}
    coloring: {share: 0}
    maxcut: {share: 0}
objective:
  sigma: 0.05
optimizer:
  lr: 0.012
  weight_decay: 0.0
data:
  length: 1500
  curriculum: [500, 1000, 1500]
  batch_size: 1
  val_size: 2
  test_length: 1500
  test_size: 2
trainer:
  max_steps: 800
  val_check_interval: 800
