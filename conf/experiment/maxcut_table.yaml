# @package _global_
# The bundled Max-Cut policy. Its weights vary with a vertex's degree and with the search's progress.
# It starts as a Metropolis rule that cools, and CMA-ES improves on that.
defaults:
  - override /task: maxcut
  - override /objective: cmaes
  - override /model: terms_cooling

task:
  features: [net_breaks, net_makes, age, log_degree, progress]
  train_flips_per_variable: 300
objective:
  sigma: 0.5
data:
  length: 600
  curriculum: null
  batch_size: 2
trainer:
  max_steps: 400
  val_check_interval: 400
