_target_: openlm.tasks.openxor.beam.Beam
width: 100
guided: false
