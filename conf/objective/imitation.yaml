_target_: openlm.learn.imitation.Imitation
