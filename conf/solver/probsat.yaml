_target_: openlm.tasks.sat.solvers.ProbSAT
epsilon: 0.9
exponent: 2.06
base: null
