# @package _global_
# The bundled policy, which the task trains by default.
defaults:
  - override /task: coloring
