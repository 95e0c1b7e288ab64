_target_: openlm.tasks.openxor.task.OpenXOR

word_bits: 1 # 1 to 8; 1 is the paper's problem

# What the policy sees, besides the accumulator.
window: 5 # words, from the current one on
see_constraint: true # the next constraint's value and distance
see_position: false # position / n
mask_window: false # hide the words past the next constraint

teacher: reachable # or backtracking, the paper's
stop_at_violation: false # score a rollout as if it ended at its first violated checkpoint
