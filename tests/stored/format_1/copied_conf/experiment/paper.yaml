# @package _global_
# A reading that fits the paper's figures: the policy also sees the next constraint, and a rollout
# is scored as Algorithm 2 does.
defaults:
  - paper_literal

task:
  see_constraint: true
  stop_at_violation: true
