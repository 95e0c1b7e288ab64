# @package _global_
# Optuna (the optuna extra) searches the rate and the width of a short word_xor run for the best
# validation accuracy. The best trial is written to optimization_results.yaml.
defaults:
  - word_xor
  - override /hydra/sweeper: optuna

data:
  curve_lengths: []
trainer:
  max_steps: 500

hydra:
  mode: MULTIRUN
  sweep:
    subdir: trial-${hydra.job.num} # two trials may draw the same values
  sweeper:
    direction: maximize
    n_trials: 12
    n_jobs: 1
    max_failure_rate: 1.0
    sampler:
      seed: 0 # so that a resumed search draws the same trials
      n_startup_trials: 4
    params:
      optimizer.lr: tag(log, interval(0.0005, 0.02))
      model.hidden_dim: choice(32, 64, 128, 256)
