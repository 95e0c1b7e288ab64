_target_: openlm.routing.solvers.PyVRP
time_limit: 1.0
