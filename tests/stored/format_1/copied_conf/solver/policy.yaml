_target_: openlm.rollout.PolicySolver
