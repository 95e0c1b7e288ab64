# For the features of experiment=maxcut_weighted_table. It starts as a noisy tabu search.
_target_: openlm.networks.additive.Additive
terms:
  - {feature: 0, unit: 2, start: -1} # the loss of weight
  - {feature: 0, up_to: 9, unit: 2}
  - {feature: 0, up_to: 11, unit: 2}
  - {feature: 0, up_to: 13, unit: 2}
  - {feature: 0, up_to: 15, unit: 2}
  - {feature: 0, up_to: 17, unit: 2}
  - {feature: 1, unit: 1, start: 0.5} # the time since the vertex moved
  - {feature: 1, up_to: 0, unit: 8, start: -1}
  - {feature: 1, up_to: 1, unit: 8, start: -1}
  - {feature: 1, up_to: 2, unit: 4, start: -1}
  - {feature: 1, up_to: 3, unit: 2}
  - {feature: 1, up_to: 5, unit: 2}
  - {feature: 2, unit: 4} # the cut would be the best so far
sets: 1
