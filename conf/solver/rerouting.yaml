_target_: openlm.routing.solvers.IteratedPolicy
time_limit: 1.0
