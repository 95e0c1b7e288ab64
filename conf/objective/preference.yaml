_target_: openlm.learn.preference.Preference
tries: 16
sharpness: 0.05
