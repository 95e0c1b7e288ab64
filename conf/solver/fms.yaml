_target_: openlm.tasks.coloring.solvers.FMS
eta: null
