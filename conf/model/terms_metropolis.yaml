# It starts close to focused Metropolis search, if the first features are breaks and makes.
_target_: openlm.networks.terms.Terms
initial: {excess_0: -2.4, stay: -0.5}
