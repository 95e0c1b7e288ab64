# For the features of experiment=sat_structured_table. It starts as a greedier probSAT.
_target_: openlm.networks.terms.Terms
blend: [2]
initial: {log_0: -3}
