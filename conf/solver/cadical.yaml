_target_: openlm.tasks.sat.cadical.CaDiCaL
time_limit: 60
