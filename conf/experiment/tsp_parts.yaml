# @package _global_
# The bundled policy for task=tsp.
defaults:
  - override /task: tsp
  - override /objective: rerouting

task:
  layout: varied
data:
  length: 150
  batch_size: 32
  val_size: 16
  test_size: 64
trainer:
  max_steps: 10000
  val_check_interval: 1000
  log_every_n_steps: 50
ckpt_every: 1000
