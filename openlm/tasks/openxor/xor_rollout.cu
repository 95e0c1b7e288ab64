// The OpenXOR rollout from a table. A warp takes one segment of a row, 32 positions at a time.
//
// nop_shares is [accumulator][required value][distance][window]. With `write`, a segment starts
// from its `entering` accumulator and writes its operators. Either way, `maps` gets the accumulator
// at its end had it started from 0, plus twice that had it started from 1.
extern "C" __global__ void xor_rollout(i64 warps, i64 segment, i64 width, i64 constraints, i64 window,
                                       i64 sample, i64 write, const u8* bits, const int* positions,
                                       const u8* values, const float* nop_shares, const i64* keys,
                                       const u8* entering, u8* maps, u8* ops) {
  const int lane = lane_number();
  const i64 warp = warp_number(), segments = (width + segment - 1) / segment, row = warp / segments;
  if (warp >= warps) return;
  bits += row * width, ops += row * width, positions += row * constraints, values += row * constraints;
  const int n = width, last = constraints - 1, length = positions[last], window_size = window;
  const int begin = warp % segments * segment, end = min(begin + int(segment), n);
  const int half = 2 * (window_size + 1) << window_size;
  const i64 key = sample ? keys[row] : 0;

  int stretch = 0;
  for (int high = last; stretch < high;) {
    const int middle = (stretch + high) / 2;
    if (positions[middle] <= begin) stretch = middle + 1;
    else high = middle;
  }
  unsigned now = __ballot_sync(ALL, begin + lane < n && bits[begin + lane]), from_zero = 0, from_one = 1;
  const bool enters_with_one = begin > 0 && entering[warp];
  for (int at = begin + lane; at - lane < end; at += 32) {
    const unsigned next = __ballot_sync(ALL, at + 32 < n && bits[at + 32]);
    while (stretch < last && positions[stretch] <= at) stretch++;
    const int distance = min(max(positions[stretch] - at, 1), window_size + 1);
    const unsigned ahead = (u64(next) << 32 | now) >> lane & ((1u << window_size) - 1);
    const int code = (values[stretch] * (window_size + 1) + distance - 1) << window_size | ahead;
    const float uniform = sample ? random_uniform(key, at) : 0.5f;
    const unsigned at_zero = __ballot_sync(ALL, nop_shares[code] <= uniform);
    const unsigned differs = at_zero ^ __ballot_sync(ALL, nop_shares[half + code] <= uniform);
    // Position i maps a to (a & keep_i) ^ flip_i. Doubling composes all prefixes inside the word.
    unsigned flip = now & at_zero, keep = ~(now & differs);
    for (int by = 1; by < 32; by *= 2) {
      flip ^= flip << by & keep;
      keep &= keep << by | ((1u << by) - 1);
    }
    const unsigned accumulator = enters_with_one ? from_one : from_zero;
    const unsigned before = (flip ^ (keep & -accumulator)) << 1 | accumulator;
    if (write && at < end) ops[at] = at < length && (at_zero ^ (differs & before)) >> lane & 1;
    from_zero = (flip ^ (keep & -from_zero)) >> 31, from_one = (flip ^ (keep & -from_one)) >> 31;
    now = next;
  }
  if (lane == 0) maps[warp] = from_zero + 2 * from_one;
}
