_target_: openlm.tasks.openxor.hybrid.Hybrid
retries: 32 # rounds of trying the faulty stretches again
exploration: 0.25 # the share of coin flips that each round adds
