_target_: openlm.tasks.puzzle.solvers.IDAStar
max_nodes: 10000000000
