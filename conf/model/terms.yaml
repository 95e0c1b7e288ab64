# For a search task with named features.
_target_: openlm.networks.terms.Terms
initial: null
blend: null
