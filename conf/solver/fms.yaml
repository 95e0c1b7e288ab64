_target_: openlm.tasks.coloring.solvers.FMS
eta: null # a loss of d is accepted with probability eta ^ d. null: tuned, by the number of colours
