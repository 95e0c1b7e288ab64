_target_: openlm.objectives.Imitation
