_target_: openlm.learn.cmaes.CMAES
population: 12
sigma: 0.5
tries: 1
averaged: 0.25
