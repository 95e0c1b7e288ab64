_target_: openlm.tasks.shortest_path.solvers.Dijkstra
