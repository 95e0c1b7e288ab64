_target_: openlm.tasks.maxcut.annealing.Annealing
hot: 2.0
cold: 8.0
