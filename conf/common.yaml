# What train and evaluate share. A task, and then an experiment, may override what comes before it.
# docs/settings.md explains every key.
defaults:
  - _self_
  - model: mlp_128
  - objective: imitation
  - data: default
  - trainer: default
  - logger: wandb
  - task: openxor
  - experiment: null

seed: 0
rollout: auto
decoding: greedy
cuda_paths: auto
compile: false

optimizer:
  lr: 1e-3
  weight_decay: 0.01
  schedule: constant

hydra:
  run:
    dir: outputs/${hydra.job.name}/${now:%Y-%m-%d_%H-%M-%S_%f}
  sweep:
    dir: outputs/sweep/${now:%Y-%m-%d_%H-%M-%S_%f}
    subdir: ${job_name:${hydra.overrides.task}}
  # Hydra would overwrite an earlier run's config before the job could refuse the folder.
  output_subdir: null
  callbacks:
    sweep:
      _target_: openlm.commands.sweep.SweepStart
  hydra_logging:
    handlers:
      console:
        stream: ext://sys.stderr
  job_logging:
    handlers:
      console:
        class: openlm.runs.console.NoticeHandler
      file:
        encoding: utf-8
        delay: true
    root:
      level: WARNING
    loggers:
      openlm:
        level: INFO
      hydra_plugins:
        level: INFO
  help:
    app_name: openlm ${hydra.job.name}
