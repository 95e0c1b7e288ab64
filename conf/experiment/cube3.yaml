# @package _global_
# The bundled policy for the 3x3x3 cube.
defaults:
  - override /task: puzzle

task:
  puzzle: cube3
model:
  first_dim: 512
  hidden_dim: 176
  blocks: 2
  value_scale: 10.0
optimizer:
  lr: 0.003
data:
  batch_size: 128
trainer:
  precision: bf16-mixed # on a CPU without bfloat16 instructions, 32-true is quicker
  max_steps: 20000
  val_check_interval: 5000
  log_every_n_steps: 200
ckpt_every: 2000
