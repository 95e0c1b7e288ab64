// The search of kernels/programs, with a warp for each search and the same moves. state.py and rows.py
// describe the arrays. Lanes share the moves on offer, a row's literals and a variable's rows. Every
// lane holds the same copy of the counters, and lane 0 alone writes the lists of violated rows.
enum { ON_DEMAND, COUNTING, CLAUSE };
enum { FIRST_REPAIR, REPAIR, LOWER_COST };
enum { HARD, SOFT, STEPS, WORK, PENALTY, BEST_PENALTY, BEST_STEP, TOTAL_WEIGHT, FEWEST_VIOLATED, BEST_WORK, COUNTERS };
enum { GROWTH_SO_FAR, TYPICAL_CHANGE, PENALTY_AREA, REALS };
enum { SLACK, WEIGHT, HOLDING, SORT };
enum { LAST_MOVE, KEPT };
enum { UNIT = 256, FIRST_WEIGHT = 1 << 10, HEAVY_WEIGHT = 1 << 24, SCALE_DOWN_BITS = 10 };
enum { TYPICAL_OVER = 512, DRAWS_PER_STEP = 512, MOST_HALVINGS = 50, KICK_PERIOD = 16, KICK_FLIPS = 8 };
#define MOST_WEIGHT (1ll << 38)
enum { MOST_PICKS = 16, PLACE_BITS = 20 };
// The numbers of `Controls`. SAMPLE and RAISE_ANYWAY are pairs, by phase.
enum { FIRST_PICKS, ROWS_PER_PICK, SAMPLE, RAISE_ANYWAY = 4, COST_SAMPLE = 6, COST_WHILE_CHEAPER, COST_WHILE_DEARER };
enum { FIRST_RAISE = 9, GROWTH, CROWD, THRESHOLD, PRICE };
// A search's line of `about` has these, and then where its part of each array begins.
enum { VARIABLES, ROWS, HARD_ROWS, CHOICE_KEY, PICK_KEY, MOST_STEPS, MOST_WORK, OFFSETS, ABOUT = OFFSETS + 20 };
#ifndef TABLE_INDEX  // so that the file compiles alone
#define TABLE_INDEX 0
#endif

__device__ __forceinline__ i64 warp_sum(i64 x) {
  for (int bit = 1; bit < 32; bit *= 2) x += __shfl_xor_sync(ALL, x, bit);
  return x;
}
__device__ __forceinline__ void add_to(i64* place, i64 amount) { atomicAdd((u64*)place, u64(amount)); }
__device__ __forceinline__ i64 shortfall(i64 slack) { return slack < 0 ? -slack : 0; }

struct Search {
  int lane;
  i64 variables, rows, hard_rows, threshold, counters[COUNTERS];
  double reals[REALS];
  const int *starts, *literals, *occurrence_starts, *on_demand_ends, *occurrences;
  const i64* effects;
  const double *per_coefficient, *controls;
  u8* values;
  i64 *history, *gains, *by_row;
  int *violated, *places, *picked, *offered;

  __device__ i64* row(int number) const { return by_row + 4 * i64(number); }
  __device__ i64* gains_on(i64 side) const { return gains + side * variables; }
  __device__ i64& violated_count(i64 side) { return side == SOFT ? counters[SOFT] : counters[HARD]; }
  __device__ bool would_help(int literal) const { return values[literal >> 1] != (literal & 1); }

  // One lane may call this alone.
  __device__ void gains_of(int variable, i64& hard, i64& soft) const {
    hard = gains_on(HARD)[variable];
    soft = gains_on(SOFT)[variable];
    const i64 direction = 1 - 2 * values[variable];
    for (int at = occurrence_starts[variable]; at < on_demand_ends[variable]; at++) {
      const i64* own = row(occurrences[at]);
      const i64 before = shortfall(own[SLACK]), after = shortfall(own[SLACK] + direction * effects[at]);
      const i64 mended = own[WEIGHT] * ((before > 0) - (after > 0));
      if ((own[SORT] & 1) == SOFT) {
        soft += mended;
      } else {
        const double slope = double(own[WEIGHT] * (UNIT - threshold)) * per_coefficient[occurrences[at]];
        hard += mended * threshold + i64(slope * before) - i64(slope * after);
      }
    }
  }

  __device__ i64 worth_of_one_more(i64 slack, i64 side) const {
    if (slack >= 0) return 0;
    return side == SOFT ? slack == -1 : slack == -1 ? UNIT : UNIT - threshold;
  }

  // Returns the row's length.
  __device__ i64 add_by_value(int number, i64 side, i64 if_holding, i64 if_not) {
    for (int at = starts[number] + lane; at < starts[number + 1]; at += 32)
      add_to(gains_on(side) + (literals[at] >> 1), would_help(literals[at]) ? if_not : if_holding);
    return starts[number + 1] - starts[number];
  }

  __device__ void raise_weight(int number, i64 amount) {
    i64* own = row(number);
    const i64 kind = own[SORT] >> 1, slack = own[SLACK], weight = own[WEIGHT];
    amount = min(amount, MOST_WEIGHT - weight);
    __syncwarp();
    if (lane == 0) own[WEIGHT] = weight + amount;
    counters[TOTAL_WEIGHT] += amount;
    const i64 if_not = amount * worth_of_one_more(slack, HARD);
    const i64 if_holding = -amount * worth_of_one_more(slack - 1, HARD);
    if (slack <= 0 && kind == COUNTING) counters[WORK] += 12 + 3 * add_by_value(number, HARD, if_holding, if_not) / 2;
    if (slack < 0 && kind == CLAUSE) counters[WORK] += 8 + add_by_value(number, HARD, if_not, if_not);
    if (slack == 0 && kind == CLAUSE && lane == 0) add_to(gains_on(HARD) + own[HOLDING], if_holding);
    __syncwarp();
  }

  __device__ void raise_weights(int picks) {
    const double size = FIRST_WEIGHT * controls[FIRST_RAISE] * reals[GROWTH_SO_FAR];
    const i64 amount = 1 + i64(size * min(double(counters[HARD]), controls[CROWD]) / picks);
    for (int pick = 0; pick < picks; pick++) raise_weight(picked[pick], amount);
    reals[GROWTH_SO_FAR] *= 1 + controls[GROWTH] / hard_rows;
    if (size <= HEAVY_WEIGHT && counters[TOTAL_WEIGHT] <= HEAVY_WEIGHT * hard_rows) return;
    counters[WORK] += 4 * rows;
    for (int number = 0; number < rows; number++) {
      const i64 weight = row(number)[WEIGHT];
      if ((row(number)[SORT] & 1) == HARD) raise_weight(number, 1 + (weight >> SCALE_DOWN_BITS) - weight);
    }
    reals[GROWTH_SO_FAR] /= 1 << SCALE_DOWN_BITS;
  }

  // A violated row of that side, and the place from which its literals are looked at.
  __device__ int pick_row(i64 side, int pick, int picks, u64 word, int& first) {
    const i64 count = violated_count(side);
    const int number = violated[side * rows + (count <= picks ? pick : (word & 0xFFFFFFFF) * count >> 32)];
    first = (word >> 32) * u64(starts[number + 1] - starts[number]) >> 32;
    return number;
  }
  __device__ int literal_at(int number, int place) const {
    return literals[starts[number] + place % (starts[number + 1] - starts[number])];
  }

  // These two fill `offered`, and return how many moves it holds.
  __device__ int offer_savings(i64 key, i64 first_draw) {
    const int sample = controls[COST_SAMPLE], count = min(i64(sample), counters[SOFT]);
    i64 looked_at = 0;
    for (int pick = lane; pick < count; pick += 32) {
      int first, place = 0;
      const int number = pick_row(SOFT, pick, sample, random_word(key, first_draw + pick), first);
      while (!would_help(literal_at(number, first + place))) place++;
      offered[pick] = literal_at(number, first + place) >> 1;
      looked_at += place + 1;
    }
    counters[WORK] += 2 * warp_sum(looked_at) + 4 * count;
    return count;
  }

  __device__ int most_picks(int phase) const {
    if (phase == FIRST_REPAIR) return controls[FIRST_PICKS];
    return min(i64(MOST_PICKS), 1 + counters[HARD] / i64(controls[ROWS_PER_PICK]));
  }

  __device__ int offer_repairs(int phase, int picks, i64 key, i64 first_draw) {
    int count = 0;
    for (int pick = 0; pick < picks; pick++) {
      int first;
      const u64 word = random_word(key, first_draw + pick);
      const int number = pick_row(HARD, pick, most_picks(phase), word, first);
      if (lane == 0) picked[pick] = number;
      const int length = starts[number + 1] - starts[number], sample = controls[SAMPLE + phase];
      const int enough = count + sample;
      int looked_at = length;
      if (length > sample && row(number)[SORT] >> 1 == CLAUSE) {
        for (int slot = lane; slot < sample; slot += 32) {
          const u64 share = ((u64(slot) << PLACE_BITS) + (word >> (64 - PLACE_BITS))) / sample;
          const u64 cube = share * share * share >> (3 * PLACE_BITS - 32);
          offered[count + slot] = literal_at(number, slot + int(cube * u64(length - sample + 1) >> 32)) >> 1;
        }
        count = enough;
        looked_at = sample;
      }
      for (int chunk = 0; chunk < length && count < enough; chunk += 32) {
        const int literal = literal_at(number, first + chunk + lane);
        const bool helps = chunk + lane < length && would_help(literal);
        const unsigned helpers = __ballot_sync(ALL, helps);
        const int slot = count + __popc(helpers & ((1u << lane) - 1));
        if (helps && slot < enough) offered[slot] = literal >> 1;
        if (const unsigned last = __ballot_sync(ALL, helps && slot + 1 == enough)) looked_at = chunk + __ffs(last);
        count = min(enough, count + __popc(helpers));
      }
      counters[WORK] += 2 * looked_at + 4;
    }
    return count;
  }

  // What a row whose slack was or is at most 0 does to its variables' gains, and to the lists.
  __device__ void update_row(int number, int variable, i64 before, i64 after) {
    const i64* own = row(number);
    const i64 kind = own[SORT] >> 1, side = own[SORT] & 1, weight = own[WEIGHT];
    if (kind == CLAUSE) {
      const i64 amount = (after - before) * weight * (side == SOFT ? 1 : UNIT);
      const bool stays_satisfied = min(before, after) == 0;
      const i64 alone = own[HOLDING] ^ (after ? variable : 0);
      if (lane == 0) add_to(gains_on(side) + (stays_satisfied ? alone : variable), stays_satisfied ? amount : -amount);
      counters[WORK] += stays_satisfied ? 4 : 8 + add_by_value(number, side, -amount, -amount);
    } else if (kind == COUNTING) {
      const i64 was_if_not = weight * worth_of_one_more(before, side);
      const i64 was_if_holding = -weight * worth_of_one_more(before - 1, side);
      const i64 if_not = weight * worth_of_one_more(after, side) - was_if_not;
      const i64 if_holding = -weight * worth_of_one_more(after - 1, side) - was_if_holding;
      if (lane == 0) add_to(gains_on(side) + variable, (after - before) * (was_if_holding - was_if_not));
      counters[WORK] += if_holding || if_not ? 12 + 3 * add_by_value(number, side, if_holding, if_not) / 2 : 4;
    }
    const int change = (after < 0) - (before < 0);
    int* list = violated + side * rows;
    const i64 count = violated_count(side) += change;
    counters[PENALTY] += change * side * weight;
    if (lane == 0 && change > 0) {
      list[count - 1] = number;
      places[number] = count - 1;
    } else if (lane == 0 && change < 0) {
      const int last = list[count];
      list[places[number]] = last;
      places[last] = places[number];
    }
  }

  __device__ void flip(int variable) {
    const i64 value = values[variable], direction = 1 - 2 * value;
    counters[STEPS] += 1;
    __syncwarp();
    if (lane == 0) {
      i64* past = history + 2 * i64(variable);
      if (past[LAST_MOVE] <= counters[BEST_STEP]) past[KEPT] = value;
      past[LAST_MOVE] = counters[STEPS];
      values[variable] = 1 - value;
    }
    const int first = occurrence_starts[variable], last = occurrence_starts[variable + 1];
    counters[WORK] += 4 * (last - first);
    for (int chunk = first; chunk < last; chunk += 32) {
      int number = 0;
      i64 before = 1, after = 1;
      if (chunk + lane < last) {
        number = occurrences[chunk + lane];
        before = row(number)[SLACK];
        after = row(number)[SLACK] = before + direction * effects[chunk + lane];
        row(number)[HOLDING] ^= variable;
      }
      __syncwarp();
      // In the CPU's order, on which the order of the lists depends.
      for (unsigned left = __ballot_sync(ALL, min(before, after) <= 0); left; left &= left - 1) {
        const int owner = __ffs(left) - 1, its_number = __shfl_sync(ALL, number, owner);
        const i64 its_before = __shfl_sync(ALL, before, owner), its_after = __shfl_sync(ALL, after, owner);
        update_row(its_number, variable, its_before, its_after);
      }
    }
    __syncwarp();
  }

  __device__ void note_best() {
    counters[FEWEST_VIOLATED] = min(counters[FEWEST_VIOLATED], counters[HARD]);
    if (counters[HARD] || counters[PENALTY] >= counters[BEST_PENALTY]) return;
    const double until_now = counters[BEST_STEP] < 0 ? 1.5 * counters[PENALTY] : counters[BEST_PENALTY];
    reals[PENALTY_AREA] += until_now * (counters[WORK] - counters[BEST_WORK]);
    counters[BEST_WORK] = counters[WORK];
    counters[BEST_PENALTY] = counters[PENALTY];
    counters[BEST_STEP] = counters[STEPS];
  }

  __device__ int next_phase(double uniform) const {
    if (!counters[HARD]) return LOWER_COST;
    if (counters[BEST_STEP] < 0) return FIRST_REPAIR;
    const double chance = controls[counters[PENALTY] < counters[BEST_PENALTY] ? COST_WHILE_CHEAPER : COST_WHILE_DEARER];
    return counters[SOFT] && uniform < chance ? LOWER_COST : REPAIR;
  }

  // The table's entry for flipping the variable. The names are the fields of a Move.
  __device__ i64 entry_of(int variable, i64 phase) const {
    i64 hard, saving;
    gains_of(variable, hard, saving);
    const i64* past = history + 2 * i64(variable);
    const i64 old_value = values[variable], new_value = 1 - old_value, best_step = counters[BEST_STEP];
    const i64 best_value = past[LAST_MOVE] > best_step && best_step >= 0 ? past[KEPT] : old_value;
    const i64 degree = occurrence_starts[variable + 1] - occurrence_starts[variable];
    const i64 gain = hard * (double(hard_rows) / max(1ll, counters[TOTAL_WEIGHT]));
    const i64 halvings = phase == FIRST_REPAIR ? min(i64(MOST_HALVINGS), counters[STEPS] / (variables + hard_rows)) : 0;
    const double per_typical_change = UNIT / reals[TYPICAL_CHANGE] / (1ll << halvings);
    const i64 cost_change = max(-0x1p40, min(0x1p40, -saving * per_typical_change));
    const i64 net_gain = 4 * gain - (cost_change * i64(controls[PRICE]) >> 6);
    const i64 beats_best = -saving < counters[BEST_PENALTY] - counters[PENALTY];
    const i64 idle_steps = counters[STEPS] - past[LAST_MOVE];
    return TABLE_INDEX;
  }

  __device__ int choose(int count, int phase, const double* table, double* weights, double uniform) {
    __syncwarp();
    i64 on_demand = 0;
    for (int slot = lane; slot < count; slot += 32) {
      weights[slot] = table[entry_of(offered[slot], phase)];
      on_demand += on_demand_ends[offered[slot]] - occurrence_starts[offered[slot]];
    }
    counters[WORK] += 70 + 11 * count + 3 * warp_sum(on_demand);
    __syncwarp();
    // Every lane adds them up in the CPU's order, so that they round alike.
    double total = 0, running = 0;
    for (int slot = 0; slot < count; slot++) total += weights[slot];
    const double drawn = uniform * total;
    int chosen = 0;
    for (int slot = 0; slot + 1 < count; slot++) chosen += (running += weights[slot]) <= drawn;
    return offered[chosen];
  }
};

extern "C" __global__ void program_search(
    i64 warps, i64 until, const i64* about, const int* starts, const int* literals, const double* per_coefficient,
    const int* occurrence_starts, const int* on_demand_ends, const int* occurrences, const i64* effects,
    const double* table, const double* controls, i64* counters, double* reals, u8* values, i64* history, i64* gains,
    i64* by_row, int* violated, int* places, int* picked, int* offered, double* running_sums) {
  if (warp_number() >= warps) return;
  about += warp_number() * ABOUT;
  const i64* offset = about + OFFSETS;  // in the order of the parameters
  Search s;
  s.lane = lane_number();
  s.variables = about[VARIABLES];
  s.rows = about[ROWS];
  s.hard_rows = about[HARD_ROWS];
  s.starts = starts + *offset++;
  s.literals = literals + *offset++;
  s.per_coefficient = per_coefficient + *offset++;
  s.occurrence_starts = occurrence_starts + *offset++;
  s.on_demand_ends = on_demand_ends + *offset++;
  s.occurrences = occurrences + *offset++;
  s.effects = effects + *offset++;
  table += *offset++;
  s.controls = controls + *offset++;
  counters += *offset++;
  reals += *offset++;
  s.values = values + *offset++;
  s.history = history + *offset++;
  s.gains = gains + *offset++;
  s.by_row = by_row + *offset++;
  s.violated = violated + *offset++;
  s.places = places + *offset++;
  s.picked = picked + *offset++;
  s.offered = offered + *offset++;
  running_sums += *offset++;
  s.threshold = s.controls[THRESHOLD];
  for (int i = 0; i < COUNTERS; i++) s.counters[i] = counters[i];
  for (int i = 0; i < REALS; i++) s.reals[i] = reals[i];

  const i64 key = about[PICK_KEY], most_work = min(until, about[MOST_WORK]);
  const i64 period = KICK_PERIOD * (i64(s.variables) + s.hard_rows);
  while (s.counters[HARD] + s.counters[SOFT] && s.counters[STEPS] < about[MOST_STEPS] && s.counters[WORK] < most_work) {
    const i64 first_draw = s.counters[STEPS] * DRAWS_PER_STEP;
    const int phase = s.next_phase(random_uniform(key, first_draw));
    const int picks = phase == LOWER_COST ? 0 : min(i64(s.most_picks(phase)), s.counters[HARD]);
    const int count = picks ? s.offer_repairs(phase, picks, key, first_draw + 2) : s.offer_savings(key, first_draw + 2);
    const double uniform = random_uniform(about[CHOICE_KEY], s.counters[STEPS]);
    int variable = s.choose(count, phase, table, running_sums, uniform);
    if (s.counters[STEPS] % period >= period - KICK_FLIPS)
      variable = unsigned(random_word(key, first_draw + DRAWS_PER_STEP - 1)) * u64(s.variables) >> 32;
    i64 gain, saving;
    s.gains_of(variable, gain, saving);
    __syncwarp();
    if (picks && (gain <= 0 || random_uniform(key, first_draw + 1) < s.controls[RAISE_ANYWAY + phase]))
      s.raise_weights(picks);
    if (saving) s.reals[TYPICAL_CHANGE] += ((saving < 0 ? -saving : saving) - s.reals[TYPICAL_CHANGE]) / TYPICAL_OVER;
    s.flip(variable);
    s.note_best();
  }
  __syncwarp();
  if (s.lane) return;
  for (int i = 0; i < COUNTERS; i++) counters[i] = s.counters[i];
  for (int i = 0; i < REALS; i++) reals[i] = s.reals[i];
}
