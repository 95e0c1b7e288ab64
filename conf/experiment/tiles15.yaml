# @package _global_
# The bundled policy for the 15-puzzle.
defaults:
  - override /task: puzzle

task:
  puzzle: tiles15
model:
  first_dim: 384
  hidden_dim: 128
  blocks: 2
  value_scale: 25.0
optimizer:
  lr: 0.003
data:
  batch_size: 96
trainer:
  precision: bf16-mixed # on a CPU without bfloat16 instructions, 32-true is quicker
  max_steps: 18000
  val_check_interval: 4500
  log_every_n_steps: 200
ckpt_every: 2000
