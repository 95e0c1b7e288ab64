_target_: openlm.tasks.openxor.task.OpenXOR

word_bits: 1

window: 5
see_constraint: true
see_position: false
mask_window: false
raw: false

teacher: reachable
stop_at_violation: false
