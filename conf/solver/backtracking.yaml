_target_: openlm.tasks.openxor.baselines.Backtracking
max_steps: 10000000
