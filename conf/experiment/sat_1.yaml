# @package _global_
# The first stage of the bundled SAT policy: REINFORCE on small formulas.
defaults:
  - override /task: mix
  - override /objective: reinforce

task:
  parts:
    sat: {share: 3, scale: 1, density: 4.26, train_flips: 400}
    sat5: {task: sat, clause_size: 5, share: 1, scale: 0.4, density: 20.5, train_flips: 400}
    coloring: {share: 0}
    maxcut: {share: 0}
optimizer:
  lr: 0.015
  weight_decay: 0.01
data:
  length: 100
  curriculum: null
  batch_size: 16
  train_size: 1500
  test_length: 100
  test_size: 12
trainer:
  max_steps: 250
  val_check_interval: 250
