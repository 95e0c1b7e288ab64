# @package _global_
# The bundled policy for Max-Cut with any weights, which it searches as a binary program. It starts
# as a noisy tabu search, and CMA-ES improves on that.
defaults:
  - override /task: maxcut
  - override /objective: cmaes
  - override /model: additive_tabu

task:
  features: [cost_change, idleness, beats_best, lowers_cost]
  weights: normal
  train_flips_per_variable: 150
data:
  length: 400
  curriculum: null
  batch_size: 2
trainer:
  max_steps: 200
  val_check_interval: 200
