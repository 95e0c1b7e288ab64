// Local search over nogoods, with a warp for each search. kernels/nogoods/layout.py describes the arrays,
// and that folder has the same search for a core. Lanes share the moves and the occurrences.
enum { POLICY, WALKSAT, POLYNOMIAL, EXPONENTIAL, NOVELTY, METROPOLIS };
enum { FIRST_NOGOOD, NOGOODS, FIRST_LITERAL, VARIABLES, VALUES, BITS, PERIOD, COMMON_SIZE, COLUMNS };
enum { STEPS, VIOLATED, BEST, BEST_STEP, SWEEP_TIME, COUNTERS = 8 };
enum { LAST_MOVE, MOVED_AT, MOVE_COUNT, KEPT };
enum { LEFT_AT, HELD };
enum { OLD, NEW, SIZE };
enum { SWEEP = 1 << 24, TIME_STEPS = 16, PROGRESS_STEPS = 256 };
enum { COUNT = (1 << 20) - 1, REPAIR = 1 << 20, MOST_REPAIRS = 0xFFFF, LITERAL_SHIFT = 36 };

__device__ __forceinline__ int repairs_of(u64 state) { return state / REPAIR & MOST_REPAIRS; }
__device__ __forceinline__ i64 worth(u64 state) { return 1 + i64(repairs_of(state)) * REPAIR; }

struct Search {
  int lane, values, bits, levels, variables, nogoods, violated;
  const int *starts, *literals, *occurrence_starts, *occurrences;
  const i64* level_starts;
  short* value;
  i64 *history, *times, *break_make;
  u64 *states, *bit_set;
  int* tree;

  __device__ __forceinline__ i64* past(int literal) const { return history + 4 * i64(literal >> bits); }
  __device__ __forceinline__ int breaks(int literal) const { return break_make[literal] & COUNT; }
  __device__ __forceinline__ int degree(int literal) const {
    return occurrence_starts[literal + 1] - occurrence_starts[literal];
  }
  __device__ __forceinline__ int other(int old, int number) const {
    const int own = old & ((1 << bits) - 1);
    return old - own + number + (number >= own);
  }
  __device__ __forceinline__ void add(int literal, i64 change) const {
    atomicAdd(reinterpret_cast<u64*>(break_make + literal), u64(change));
  }

  // By one lane.
  __device__ __forceinline__ void add_to_conflicts(int nogood, u64 state, i64 change) const {
    if ((state & COUNT) == 1) add(state >> LITERAL_SHIFT, change);
    if ((state & COUNT) == 0)
      for (int at = starts[nogood]; at < starts[nogood + 1]; at++) add(literals[at], change);
  }

  __device__ __forceinline__ int nth_violated(int rank) const {
    int at = 0;
    for (int level = levels - 1; level >= 0; level--) {
      const int before = tree[level_starts[level] + 32 * at + lane];
      const int child = __popc(__ballot_sync(ALL, before <= rank)) - 1;
      rank -= __shfl_sync(ALL, before, child), at = 32 * at + child;
    }
    const u64 word = bit_set[at];
    const int in_low = __popc(unsigned(word)), high = rank >= in_low;
    const unsigned half = word >> 32 * high;
    const unsigned past_it = __ballot_sync(ALL, __popc(half & (ALL >> (31 - lane))) > rank - high * in_low);
    return 64 * at + 32 * high + __ffs(past_it) - 1;
  }

  // Lane l alone writes entry l of a node, and lane 0 the bit set.
  __device__ __forceinline__ void toggle(bool changed, int nogood, int sign) {
    for (unsigned lanes = __ballot_sync(ALL, changed); lanes; lanes &= lanes - 1) {
      const int which = __shfl_sync(ALL, nogood, __ffs(lanes) - 1);
      if (lane == 0) bit_set[which >> 6] ^= 1ull << (which & 63);
      for (int level = 0, at = which >> 6; level < levels; level++, at >>= 5)
        if (lane > (at & 31)) tree[level_starts[level] + (at & ~31) + lane] += sign;
      violated += sign;
    }
  }

  __device__ __forceinline__ void count_afresh() {
    violated = 0;
    for (int nogood = lane; nogood - lane < nogoods; nogood += 32) {
      u64 state = nogood >= nogoods;
      if (nogood < nogoods) {
        for (int at = starts[nogood]; at < starts[nogood + 1]; at++) {
          const int literal = literals[at];
          if (value[literal >> bits] != (literal & ((1 << bits) - 1))) state += (u64(literal) << LITERAL_SHIFT) + 1;
        }
        states[nogood] = state;
        add_to_conflicts(nogood, state, 1);
      }
      toggle(state == 0, nogood, 1);
    }
    __syncwarp();
  }

  // The literal starts (1) or stops (-1) holding.
  __device__ __forceinline__ void count(int literal, int sign, bool counts_repairs) {
    const u64 share = (u64(literal) << LITERAL_SHIFT) + 1;
    const int end = occurrence_starts[literal + 1];
    for (int at = occurrence_starts[literal] + lane; at - lane < end; at += 32) {
      int nogood = 0;
      bool changed = false;
      if (at < end) {
        nogood = occurrences[at];
        const u64 others = sign > 0 ? states[nogood] - share : states[nogood];  // with the literal holding
        changed = (others & COUNT) == 0;
        const i64 repair = changed && counts_repairs && repairs_of(others) < MOST_REPAIRS;
        states[nogood] = sign > 0 ? others : others + share + repair * REPAIR;
        add_to_conflicts(nogood, others, sign * worth(others));
        if (changed) add(literal, repair * REPAIR - sign * worth(others));
      }
      toggle(changed, nogood, sign);
    }
    __syncwarp();
  }

  __device__ __forceinline__ void halve_counts() const {
    for (int nogood = lane; nogood < nogoods; nogood += 32) {
      const i64 lost = (repairs_of(states[nogood]) + 1) / 2;
      if (lost) states[nogood] -= lost * REPAIR, add_to_conflicts(nogood, states[nogood], -lost * REPAIR);
    }
    for (int variable = lane; variable < variables; variable += 32) history[4 * i64(variable) + MOVE_COUNT] /= 2;
    __syncwarp();
  }
};

#ifdef TABLE_INDEX  // a formula in the fields of a Move, with the functions of expressions.cuh
// Writes each choice's entry of the table into `weights`, and the entry's number onto `tape` if there is one.
__device__ __forceinline__ void look_up(const Search& s, const int* moves, int count, int choices, const float* table,
                                        i64 entries, const int* hints, i64 sweep_time, i64 best_step, i64 progress,
                                        float* weights, float* tape) {
  for (int i = s.lane; i < choices; i += 32) {
    i64 entry = entries - 1;  // for staying
    if (i < count) {
      const int old = moves[3 * i + OLD], next = moves[3 * i + NEW], mask = (1 << s.bits) - 1;
      const i64* past = s.past(old);
      const i64 breaks = s.breaks(next), makes = s.breaks(old);
      const i64 broken_repairs = s.break_make[next] / REPAIR, made_repairs = s.break_make[old] / REPAIR;
      const i64 old_value = old & mask, new_value = next & mask;
      const i64 best_value = past[LAST_MOVE] > best_step ? past[KEPT] : old_value;
      const i64 degree = s.degree(old), hint = hints ? hints[next] : 0;
      const i64 nogood_size = moves[3 * i + SIZE], values = s.values;
      const i64 age = (sweep_time - past[MOVED_AT]) / (SWEEP / TIME_STEPS);
      const i64 time_away = (sweep_time - s.times[2 * i64(next) + LEFT_AT]) / (SWEEP / TIME_STEPS);
      entry = TABLE_INDEX;
    }
    weights[i] = table[entry];
    if (tape) tape[i] = entry;
  }
  __syncwarp();
}
#endif

// Every lane computes the same from here on.
template <class Weight> __device__ __forceinline__ int sample(int choices, float uniform, Weight weight) {
  float total = 0, so_far = 0;
  for (int i = 0; i < choices; i++) total += weight(i);
  int slot = 0;
  for (int i = 0; i < choices - 1; i++) so_far += weight(i), slot += so_far <= uniform * total;
  return slot;
}

__device__ __forceinline__ int by_rule(const Search& s, const int* moves, int count, int kind, float noise,
                                       float walk, const float* by_count, float uniform) {
  auto breaks = [&](int i) { return s.breaks(moves[3 * i + NEW]); };
  auto makes = [&](int i) { return s.breaks(moves[3 * i + OLD]); };
  auto last_move = [&](int i) { return s.past(moves[3 * i + OLD])[LAST_MOVE]; };
  if (kind == METROPOLIS) {
    const float scaled = uniform * count;
    const int slot = min(int(scaled), count - 1);
    return scaled - slot < by_count[max(breaks(slot) - makes(slot), 0)] ? slot : count;
  }
  if (kind == WALKSAT) {
    int least = breaks(0), ties = 0;
    for (int i = 1; i < count; i++) least = min(least, breaks(i));
    for (int i = 0; i < count; i++) ties += breaks(i) == least;
    const float random_share = noise * (least > 0);
    return sample(count, uniform, [&](int i) { return random_share * ties + (1 - random_share) * count * (breaks(i) == least); });
  }
  if (kind == NOVELTY) {
    int best = 0, runner_up = 0;
    i64 top = -(1ll << 62), next = top, newest = 0;
    for (int i = 0; i < count; i++) {
      const i64 merit = (makes(i) - breaks(i)) * (1ll << 36) - last_move(i);
      runner_up = merit > top ? best : merit > next ? i : runner_up, best = merit > top ? i : best;
      next = max(next, min(top, merit)), top = max(top, merit), newest = max(newest, last_move(i));
    }
    const float change = noise * (newest > 0 && last_move(best) == newest);
    return sample(count, uniform, [&](int i) {
      return walk + (1 - walk) * count * ((1 - change) * (i == best) + change * (i == runner_up));
    });
  }
  return sample(count, uniform, [&](int i) { return by_count[breaks(i)]; });
}

// Each of `rows` goes on until it is solved, or has made its limit or `until` steps in all.
extern "C" __global__ void __launch_bounds__(128) search(
    i64 warps, i64 until, i64 kind, float noise, float walk, i64 stay, i64 picks,
    i64 network_size, i64 levels, i64 most_variables, i64 most_literals, i64 most_nogoods, i64 most_choices,
    i64 tree_size, i64 records, i64 has_hints, const int* hints,
    const i64* rows, const float* by_count, const float* packed_weights,
    const i64* level_starts, int* moves, float* weights, float* tape_features, i64* tape_sizes, i64* tape_chosen,
    const i64* table, const int* nogood_starts, const int* literals, const int* occurrence_starts,
    const int* occurrences, const i64* problem, const i64* network, const i64* limits, const i64* progress_steps,
    const i64* choice_keys, const i64* pick_keys, const i64* tape_offsets, i64* counters, short* value,
    i64* history, i64* times, i64* break_make, i64* states, i64* bit_set, int* tree) {
  const i64 warp = warp_number();
  if (warp >= warps) return;
  const i64 row = rows[warp], *own = table + COLUMNS * problem[row], period = own[PERIOD];
  moves += warp * most_choices * 3, weights += warp * most_choices, counters += COUNTERS * row;
  packed_weights += network[row] * network_size;
  Search s{lane_number(), int(own[VALUES]), int(own[BITS]), int(levels), int(own[VARIABLES]), int(own[NOGOODS]),
           int(counters[VIOLATED]), nogood_starts + own[FIRST_NOGOOD], literals,
           occurrence_starts + own[FIRST_LITERAL], occurrences, level_starts, value + row * most_variables,
           history + row * most_variables * 4, times + row * most_literals * 2,
           break_make + row * (most_literals + 1), reinterpret_cast<u64*>(states + row * most_nogoods),
           reinterpret_cast<u64*>(bit_set + row * ((most_nogoods + 63) / 64)), tree + row * tree_size};
  const i64 end = min(until, limits[row]), horizon = progress_steps[row], choice_key = choice_keys[row], pick_key = pick_keys[row];
  i64 step = counters[STEPS], best = counters[BEST], best_step = counters[BEST_STEP], sweep_time = counters[SWEEP_TIME];
  __syncwarp();  // all lanes have read the counters before one writes them
  if (step < 0) s.count_afresh(), step = 0, best = s.violated;

  for (i64 halve_at = (step / period + 1) * period; s.violated && step < end;) {
    int count = 0;
    for (int pick = 0; pick < picks; pick++) {
      const int nogood = s.nth_violated((random_word(pick_key, step * picks + pick) & ALL) * s.violated >> 32);
      const int begin = s.starts[nogood], size = s.starts[nogood + 1] - begin, others = s.values - 1;
      for (int i = s.lane; i < size * others; i += 32) {
        int* move = moves + 3 * (count + i);
        const int old = literals[begin + i / others];
        move[OLD] = old, move[NEW] = s.other(old, i % others), move[SIZE] = size;
      }
      count += size * others;
    }
    __syncwarp();

    const float uniform = random_uniform(choice_key, step);
    const int choices = count + stay;
    int slot = 0;
    if (kind == POLICY) {
      const i64 decision = tape_offsets[row] + step;
      float* tape = records ? tape_features + decision * most_choices : nullptr;
#ifdef TABLE_INDEX
      look_up(s, moves, count, choices, packed_weights, network_size, has_hints ? hints + own[FIRST_LITERAL] : nullptr,
              sweep_time, best_step, floor_divide(step * PROGRESS_STEPS, horizon), weights, tape);
      slot = sample(choices, uniform, [&](int i) { return weights[i]; });
#endif
      if (records && s.lane == 0) tape_sizes[decision] = choices, tape_chosen[decision] = slot;
      sweep_time += SWEEP / s.violated;
    } else {
      slot = by_rule(s, moves, count, kind, noise, walk, by_count, uniform);
    }
    step++;
    const int old = moves[3 * min(slot, count - 1) + OLD], next = moves[3 * min(slot, count - 1) + NEW];
    __syncwarp();  // all lanes have read what the move and the next step overwrite
    if (slot < count) {
      if (s.lane == 0) {
        i64* past = s.past(old);
        const int mask = (1 << s.bits) - 1;
        if (past[LAST_MOVE] <= best_step) past[KEPT] = old & mask;  // so a new best costs no copy
        s.times[2 * i64(old) + LEFT_AT] = sweep_time, s.times[2 * i64(old) + HELD] += sweep_time - past[MOVED_AT];
        past[LAST_MOVE] = step, past[MOVED_AT] = sweep_time, past[MOVE_COUNT]++, s.value[old >> s.bits] = next & mask;
      }
      s.count(old, -1, kind == POLICY);
      s.count(next, 1, false);
      if (s.violated < best) best = s.violated, best_step = step;
    }
    if (kind == POLICY && step == halve_at) s.halve_counts(), halve_at += period;
  }
  if (s.lane == 0) {
    counters[STEPS] = step, counters[VIOLATED] = s.violated, counters[SWEEP_TIME] = sweep_time;
    counters[BEST] = best, counters[BEST_STEP] = best_step;
  }
}
