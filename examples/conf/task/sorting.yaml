# @package _global_
defaults:
  - override /objective: reinforce
  - override /model: mlp_32

task:
  _target_: sorting.Sorting

data:
  length: 6
  test_length: 20
  curve_lengths: [6, 20, 40]
trainer:
  max_steps: 100
