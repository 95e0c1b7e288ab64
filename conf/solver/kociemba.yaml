_target_: openlm.tasks.puzzle.solvers.Kociemba
