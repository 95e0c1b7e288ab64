# @package _global_
# A network of 15 million weights for the 3x3x3 cube, to train on a GPU. It has not been run.
defaults:
  - override /task: puzzle

task:
  puzzle: cube3
model:
  first_dim: 4096
  hidden_dim: 1024
  blocks: 4
  value_scale: 10.0
optimizer:
  lr: 0.001
data:
  batch_size: 1024
trainer:
  precision: bf16-mixed # on a CPU without bfloat16 instructions, 32-true is quicker
  max_steps: 250000
  val_check_interval: 62500
  log_every_n_steps: 200
ckpt_every: 2000
