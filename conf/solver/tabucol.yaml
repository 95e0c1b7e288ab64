_target_: openlm.tasks.coloring.solvers.TabuCol
tenure: 0.6
spread: 10
reactive: false
