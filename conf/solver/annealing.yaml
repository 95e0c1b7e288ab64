_target_: openlm.tasks.maxcut.annealing.Annealing
# For a mean degree d, the inverse temperature goes from hot / d^(1/2) to cold / d^(1/4).
hot: 2.0
cold: 8.0
