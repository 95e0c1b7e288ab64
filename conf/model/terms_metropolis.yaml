# For the features of task=coloring. It starts as focused Metropolis search.
_target_: openlm.networks.terms.Terms
blend: [3]
initial: {excess_0: [-2.4, -6], stay: -0.5}
