_target_: openlm.learn.es.Evolution
pairs: 8
sigma: 0.05
tries: 1
