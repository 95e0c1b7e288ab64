_target_: openlm.tasks.openxor.hybrid.Hybrid
retries: 32
exploration: 0.25
