_target_: openlm.learn.reinforce.Reinforce
tries: 32
