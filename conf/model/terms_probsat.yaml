# For the features of task=sat. It starts close to probSAT.
_target_: openlm.networks.terms.Terms
blend: [2]
initial: {log_0: [-2.1, 0], linear_0: [0, -5.2]}
