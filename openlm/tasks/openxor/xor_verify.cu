// The OpenXOR verifier for 1-bit words. A warp takes one row, 32 positions at a time, and all of its
// lanes keep the same counts. The outputs are the fields of `Findings`.
extern "C" __global__ void xor_verify(i64 warps, i64 width, i64 constraints, i64 stop_at_violation,
                                      const u8* bits, const int* positions, const u8* values,
                                      const int* checkpoint_counts, const u8* ops, bool* valid,
                                      bool* satisfiable, double* checkpoint_share, bool* target_met,
                                      i64* culprit) {
  const int lane = lane_number();
  const i64 row = warp_number();
  if (row >= warps) return;
  bits += row * width, ops += row * width, positions += row * constraints, values += row * constraints;
  const int checkpoints = checkpoint_counts[row];

  int first_violated = -1, first_impossible = -1, checkpoints_met = 0;
  int accumulator = 0, final = 0;  // `final` is the accumulator where the rollout is taken to end
  int begin = 0, required_before = 0;
  for (int constraint = 0; constraint < constraints; constraint++) {
    const int end = min(positions[constraint], int(width)), required = values[constraint];
    int flips = 0, ones = 0;  // at this lane's positions of the stretch
    for (int at = begin + lane; at < end; at += 32) flips ^= bits[at] & ops[at], ones |= bits[at];
    accumulator ^= __popc(__ballot_sync(ALL, flips & 1)) & 1;
    const bool has_a_one = __ballot_sync(ALL, ones);
    if (!(stop_at_violation && first_violated >= 0)) {
      final = accumulator;
      checkpoints_met += accumulator == required && constraint < checkpoints;
    }
    if (first_violated < 0 && accumulator != required) first_violated = constraint;
    if (first_impossible < 0 && !has_a_one && required != required_before) first_impossible = constraint;
    begin = max(begin, end), required_before = required;
  }
  if (lane > 0) return;
  valid[row] = first_violated < 0;
  satisfiable[row] = first_impossible < 0;
  checkpoint_share[row] = checkpoints > 0 ? double(checkpoints_met) / checkpoints : 1.0;
  target_met[row] = final == values[constraints - 1];
  culprit[row] = first_impossible >= 0 ? first_impossible : max(first_violated, 0);
}
