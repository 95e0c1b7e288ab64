_target_: openlm.tasks.binary_program.solvers.HiGHS
time_limit: 10
