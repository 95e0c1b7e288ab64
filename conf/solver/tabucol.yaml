_target_: openlm.tasks.coloring.solvers.TabuCol
# A move is barred for tenure x (the vertices in conflict) steps, and up to spread - 1 more.
tenure: 0.6
spread: 10
