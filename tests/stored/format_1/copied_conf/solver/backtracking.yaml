_target_: openlm.tasks.openxor.baselines.Backtracking
max_steps: 10000000 # nodes for one instance, before giving up
