_target_: openlm.tasks.sat.solvers.ProbSAT
# A variable's weight is (epsilon + break) ^ -exponent.
epsilon: 0.9
exponent: 2.06
