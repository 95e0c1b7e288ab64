# @package _global_
defaults:
  - override /objective: reinforce
  - override /model: scout

task:
  _target_: orienteering.Orienteering
  max_length: 2.0
  tries: 8

optimizer:
  lr: 0.003
data:
  length: 20
  batch_size: 16
  test_length: 20
  test_size: 256
  curve_lengths: []
trainer:
  max_steps: 200
  val_check_interval: 50
