_target_: openlm.learn.reinforce.Reinforce
tries: 32 # rollouts of each instance, which are the baselines of one another
