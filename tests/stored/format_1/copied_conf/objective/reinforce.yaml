_target_: openlm.objectives.Reinforce
tries: 32 # rollouts of each instance, which are the baselines of one another
