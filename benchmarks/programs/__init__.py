"""Mixed-integer programs, beside HiGHS, SCIP, CP-SAT and Local-MIP."""
