_target_: openlm.tasks.binary_program.solvers.CPSAT
time_limit: 10
local_search_only: false
