_target_: openlm.tasks.openxor.baselines.Exact
