_target_: openlm.tasks.sat.solvers.ProbSAT
# Up to 3-SAT, or if either is changed, a variable's weight is (epsilon + break) ^ -exponent.
epsilon: 0.9
exponent: 2.06
# Otherwise, or if this is set, it is base ^ -break. null: the authors' for the longest clause.
base: null
