# @package _global_
# The first stage of the bundled SAT policy: many short searches. sat_large is the second.
defaults:
  - override /task: mix

task:
  parts:
    sat: {share: 2, scale: 1, density: 4.18, train_flips_per_variable: 120}
    sat5: {task: sat, clause_size: 5, share: 1, scale: 0.16, density: 19, train_flips_per_variable: 200}
    coloring: {share: 0}
    maxcut: {share: 0}
objective:
  sigma: 0.07
optimizer:
  lr: 0.02
  weight_decay: 0.02
data:
  length: 1500
  curriculum: [350, 700, 1500]
  batch_size: 1
  test_length: 1500
  test_size: 12
trainer:
  max_steps: 900
  val_check_interval: 300
