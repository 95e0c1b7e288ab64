# @package _global_
defaults:
  - override /model: residual

task:
  _target_: openlm.tasks.puzzle.task.Puzzle
  puzzle: tiles15
  goal: null
  max_moves: null

optimizer:
  lr: 0.003
  weight_decay: 0.0
  schedule: one_cycle
data:
  length: 0 # the moves of a random walk; 0 is the length that suits the puzzle
  batch_size: 64 # walks, of which each gives 16 examples
  test_length: ${data.length}
  test_size: 256
  curve_lengths: []
trainer:
  max_steps: 2000
  val_check_interval: 500
  log_every_n_steps: 50
ckpt_every: 500
