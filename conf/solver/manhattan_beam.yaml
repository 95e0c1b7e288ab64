_target_: openlm.tasks.puzzle.solvers.ManhattanBeam
width: null
time_limit: null
