# For a table's few weights, which bear larger steps than a network's.
_target_: openlm.learn.es.Evolution
pairs: 6
sigma: 0.15
tries: 1
