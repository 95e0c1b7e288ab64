_target_: openlm.learn.es.Evolution
pairs: 8 # of networks, on opposite sides of the present one
sigma: 0.05 # how far each of their weights lies from it
tries: 1 # rollouts of each instance by each network
