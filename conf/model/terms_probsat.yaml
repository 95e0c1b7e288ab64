# It starts close to probSAT, if the first feature is breaks.
_target_: openlm.networks.terms.Terms
initial: {log_0: -2.1}
