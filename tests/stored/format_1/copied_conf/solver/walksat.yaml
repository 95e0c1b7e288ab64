_target_: openlm.tasks.sat.solvers.WalkSAT
noise: 0.567
