_target_: openlm.beam.solver.BeamSearch
width: null
time_limit: null
guided: null
rank: auto
value_weight: null
