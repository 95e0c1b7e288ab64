# For binary programs, with their usual features. It starts as solver=weighting.
_target_: openlm.networks.additive.Additive
sets: 2
terms:
  - {feature: 0, unit: 2, start: 1} # the gain for the cost
  - {feature: 0, up_to: 63, unit: 4} # a loss
  - {feature: 0, up_to: 64, unit: 4} # no gain
  - {feature: 1, unit: 2, start: 0.5} # the net gain
  - {feature: 1, up_to: 31, unit: 4} # a net loss
  - {feature: 2, unit: 0.5, start: 0.5} # the time since the variable moved
  - {feature: 2, up_to: 0, unit: 8, start: -2} # it has just moved
  - {feature: 2, up_to: 1, unit: 8, start: -1}
  - {feature: 2, up_to: 2, unit: 2}
