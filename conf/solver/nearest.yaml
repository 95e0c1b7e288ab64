_target_: openlm.routing.solvers.NearestNeighbour
