_target_: openlm.tasks.coloring.solvers.DSATUR
