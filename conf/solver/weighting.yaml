_target_: openlm.tasks.binary_program.solvers.Weighting
