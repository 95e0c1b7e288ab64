_target_: openlm.tasks.openxor.baselines.Frontier
