# @package _global_
# The bundled policy for random formulas. It has one set of weights for 3-SAT and one for longer
# clauses. Both start as probSAT, and evolution improves on that. CMA-ES did worse on 3-SAT.
defaults:
  - override /task: mix
  - override /objective: es_wide
  - override /model: terms_probsat

task:
  features: [breaks, makes, weighted_breaks, weighted_makes, age, nogood_size]
  stay: false
  parts:
    sat: {share: 1, scale: 1, density: 4.14, train_flips_per_variable: 300}
    sat5: {task: sat, clause_size: 5, share: 1, scale: 0.12, density: 19.3, train_flips_per_variable: 400}
    coloring: {share: 0}
    maxcut: {share: 0}
optimizer:
  lr: 0.06
  weight_decay: 0.0
data:
  length: 3000
  curriculum: null
  batch_size: 1
  val_size: 2
  test_length: 3000
  test_size: 2
trainer:
  max_steps: 560
  val_check_interval: 560
