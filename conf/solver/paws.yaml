_target_: openlm.tasks.sat.solvers.PAWS
max_inc: 10 # raises of the clauses' weights between two decays
flat: 0.15 # the chance of a flip that changes nothing
