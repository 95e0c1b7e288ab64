_target_: openlm.learn.self_imitation.SelfImitation
tries: 32
width: null
