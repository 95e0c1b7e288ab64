# @package _global_
# The bundled policy for task=cvrp.
defaults:
  - override /task: cvrp
  - override /objective: rerouting

task:
  layout: varied
data:
  length: 150
  batch_size: 32
  val_size: 16
  test_size: 64
trainer:
  max_steps: 21000
  val_check_interval: 1000
  log_every_n_steps: 50
ckpt_every: 1000
