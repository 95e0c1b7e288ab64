_target_: openlm.tasks.sat.solvers.Novelty
noise: 0.6
walk: 0.01
