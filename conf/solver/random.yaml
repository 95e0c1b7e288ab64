_target_: openlm.rollout.random.Random
