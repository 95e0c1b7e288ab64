_target_: openlm.learn.rerouting.PreferenceOnParts
tries: 16
sharpness: 0.05
rounds: 100
parts: 32
