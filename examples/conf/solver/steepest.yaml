_target_: steepest.SteepestSwap
swaps: 1000
