defaults:
  - _self_
  - common

# A ckpt to resume from, latest, or auto: resume this folder's run, and skip it if it has finished.
ckpt_path: null
init_from: null # a ckpt, latest, best or bundled, whose weights a new run starts from
ckpt_every: 100 # steps between saves
# The headline figure on validation to which a run's steps and seconds are recorded.
val_target: auto # auto: the task's own, if it has one; a number; or null for none

hydra:
  job:
    name: train
