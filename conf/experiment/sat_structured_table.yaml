# @package _global_
# The bundled policy for structured formulas, which trains on encoded colourings. It has one set of
# weights for short clauses and one for long ones. Both start as probSAT.
defaults:
  - override /task: mix
  - override /objective: cmaes
  - override /model: terms_greedy

task:
  features: [breaks, makes, weighted_breaks, weighted_makes, age, nogood_size]
  stay: false
  parts:
    sat: {share: 1, scale: 0.2, density: 4.1, train_flips_per_variable: 200}
    structured: {task: sat, formulas: coloring, share: 4, scale: 1, train_flips_per_variable: 60}
    coloring: {share: 0}
    maxcut: {share: 0}
data:
  length: 2000
  curriculum: null
  batch_size: 2
  val_size: 2
  test_length: 2000
  test_size: 2
trainer:
  max_steps: 400
  val_check_interval: 400
