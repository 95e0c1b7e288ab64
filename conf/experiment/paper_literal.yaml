# @package _global_
# The paper as written: Equation 20's state, and the recipe of section 6.2.
task:
  see_constraint: false
  see_position: true
  teacher: backtracking
decoding: sample
model:
  depth: 6 # about 100,000 parameters at width 128
data:
  train_size: 1000
  batch_size: 1
  val_size: 64
  test_size: 2000
  curve_lengths: []
trainer:
  max_steps: 5000 # five epochs, one update per instance
  val_check_interval: 1000
  log_every_n_steps: 50
