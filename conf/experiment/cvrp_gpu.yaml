# @package _global_
# A network of POMO's size on 100 customers, to train on a GPU. It has not been run.
defaults:
  - override /task: cvrp

task:
  symmetries: 8
model:
  hidden_dim: 128
  blocks: 6
  heads: 8
  decoder_dim: 128
objective:
  tries: 100
optimizer:
  lr: 0.0005
data:
  length: 100
  batch_size: 64
  val_size: 256
  test_size: 10000
  curve_lengths: [50, 200]
trainer:
  precision: bf16-mixed
  max_steps: 200000
  val_check_interval: 5000
  log_every_n_steps: 200
ckpt_every: 2000
