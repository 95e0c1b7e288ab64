_target_: openlm.tasks.sat.solvers.PAWS
max_inc: 10
flat: 0.15
