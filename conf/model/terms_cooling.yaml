# For the features of task=maxcut. It starts as a Metropolis rule that cools.
_target_: openlm.networks.terms.Terms
blend: [7, 15]
initial: {linear_0: [-12, -1, -24, -10], stay: -1}
