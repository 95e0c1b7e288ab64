"""The loop of `plain.py`, compiled for each set of features, with the policy as a table.

A step's time depends on the controls, which are learned. So the kernel also counts its *work*, in
units of roughly a nanosecond, which a limit can bound and which is the same on every machine.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from openlm.core.compiling import (
    Kernel,
    i64,
    inlined,
    random_below,
    random_uniform,
    random_word,
    u32,
    u64,
)
from openlm.kernels.named_features import PROGRAM_COUNTERS, FeatureSet
from openlm.kernels.programs.controls import (
    DRAWS_PER_STEP,
    FIRST_REPAIR,
    FIRST_WEIGHT,
    HEAVY_WEIGHT,
    KICK_FLIPS,
    KICK_PERIOD,
    LOWER_COST,
    MOST_HALVINGS,
    MOST_PICKS,
    PLACE_BITS,
    REPAIR,
    TYPICAL_OVER,
    UNIT,
    Controls,
)
from openlm.kernels.programs.rows import CLAUSE, Rows
from openlm.kernels.programs.state import (
    BEST_PENALTY,
    BEST_STEP,
    BEST_WORK,
    FEWEST_VIOLATED,
    GROWTH_SO_FAR,
    HARD,
    KEPT,
    LAST_MOVE,
    PENALTY,
    PENALTY_AREA,
    SOFT,
    STEPS,
    TOTAL_WEIGHT,
    TYPICAL_CHANGE,
    WORK,
    State,
    begin,
    flip,
    gains_of,
    raise_weight,
    scale_weights_down,
)
from openlm.kernels.scalar_range import scalar_range
from openlm.kernels.specializing import specialized

table_index: Callable[..., int]  # `specialized` gives each copy of `_advance` its own
_UNSOLVED = 1.5  # in `PENALTY_AREA`, the work before the first solution counts this many times


@cache
def kernel_for(features: FeatureSet) -> Kernel:
    return specialized(_advance, features.index.text, PROGRAM_COUNTERS, {})


def _advance(
    rows: Rows,
    s: State,
    table: NDArray[np.float64],
    controls: Controls,
    hard_rows: int,
    choice_key: int,
    pick_key: int,
    most_steps: int,
    most_work: int,
) -> None:
    """Search until no row is violated, or the steps or the work reach these totals."""
    counters = s.counters
    threshold = controls.threshold
    period = KICK_PERIOD * (len(s.values) + hard_rows)
    if counters[STEPS] < 0:
        begin(rows, s, threshold)
        _note_best(s)
    while (
        counters[HARD] + counters[SOFT]
        and counters[STEPS] < most_steps
        and counters[WORK] < most_work
    ):
        first_draw = counters[STEPS] * DRAWS_PER_STEP
        phase = _phase(s, controls, random_uniform(pick_key, first_draw))
        if phase == LOWER_COST:
            picks, count = _offer(rows, s, SOFT, controls.cost_sample, 1, pick_key, first_draw + 2)
        else:
            picks = controls.first_picks
            if phase == REPAIR:
                picks = min(MOST_PICKS, 1 + counters[HARD] // controls.rows_per_pick)
            sample = controls.sample[phase]
            picks, count = _offer(rows, s, HARD, picks, sample, pick_key, first_draw + 2)

        per_mean_weight = hard_rows / max(1, counters[TOTAL_WEIGHT])
        per_typical_change = UNIT / s.reals[TYPICAL_CHANGE]
        if phase == FIRST_REPAIR:
            halvings = min(MOST_HALVINGS, counters[STEPS] // (len(s.values) + hard_rows))
            per_typical_change /= 1 << halvings
        room = counters[BEST_PENALTY] - counters[PENALTY]
        total = 0.0
        work = 70 + 11 * count
        for slot in scalar_range(0, count):
            variable = s.offered[slot]
            gain, saving = gains_of(rows, s, variable, threshold)
            value = i64(s.values[variable])
            past = s.history[variable]
            first = i64(rows.occurrence_starts[variable])
            work += 3 * (i64(rows.on_demand_ends[variable]) - first)
            relative_gain = i64(gain * per_mean_weight)
            cost_change = i64(max(-(2.0**40), min(2.0**40, -saving * per_typical_change)))
            # These are `PROGRAM_COUNTERS`. The compiler drops those that go unread.
            entry = table_index(  # noqa: F821
                value,
                1 - value,
                past[KEPT] if past[LAST_MOVE] > counters[BEST_STEP] >= 0 else value,
                i64(rows.occurrence_starts[u32(variable + 1)]) - first,
                relative_gain,
                cost_change,
                4 * relative_gain - (cost_change * controls.price >> 6),
                i64(-saving < room),
                counters[STEPS] - past[LAST_MOVE],
                phase,
            )
            total += table[u64(entry)]
            s.running_sums[slot] = total
        drawn = random_uniform(choice_key, counters[STEPS]) * total
        chosen = 0
        for slot in scalar_range(0, count - 1):
            chosen += s.running_sums[slot] <= drawn
        variable = s.offered[u32(chosen)]
        if counters[STEPS] % period >= period - KICK_FLIPS:
            variable = u32(random_below(pick_key, first_draw + DRAWS_PER_STEP - 1, len(s.values)))

        gain, saving = gains_of(rows, s, variable, threshold)
        if phase != LOWER_COST and (
            gain <= 0 or random_uniform(pick_key, first_draw + 1) < controls.raise_anyway[phase]
        ):
            work += _raise_weights(rows, s, controls, hard_rows, picks)
        if saving:
            s.reals[TYPICAL_CHANGE] += (abs(saving) - s.reals[TYPICAL_CHANGE]) / TYPICAL_OVER
        counters[STEPS] += 1
        past = s.history[variable]
        # A variable's first move since the best step keeps its value, so a new best costs no copy.
        past[KEPT] = s.values[variable] if past[LAST_MOVE] <= counters[BEST_STEP] else past[KEPT]
        past[LAST_MOVE] = counters[STEPS]
        work += flip(rows, s, variable, threshold)
        counters[WORK] += work
        _note_best(s)


@inlined
def _phase(s: State, controls: Controls, uniform: float) -> int:
    if not s.counters[HARD]:
        return LOWER_COST
    if s.counters[BEST_STEP] < 0:
        return FIRST_REPAIR
    is_cheaper = s.counters[PENALTY] < s.counters[BEST_PENALTY]
    chance = controls.cost_while_cheaper if is_cheaper else controls.cost_while_dearer
    return LOWER_COST if s.counters[SOFT] and uniform < chance else REPAIR


@inlined
def _offer(
    rows: Rows, s: State, side: int, picks: int, sample: int, key: int, first_draw: int
) -> tuple[int, int]:
    """Fill `s.picked` with violated rows and `s.offered` with their flips, and count both."""
    violated = s.counters[side]
    count = 0
    looked_at = 0
    for pick in scalar_range(0, min(picks, violated)):
        word = random_word(key, first_draw + i64(pick))
        drawn = (word & u64(0xFFFFFFFF)) * u64(violated) >> u64(32)
        number = s.violated[side, pick if violated <= picks else drawn]
        s.picked[pick] = number
        first, last = i64(rows.starts[number]), i64(rows.starts[u32(number + 1)])
        if side == HARD and last - first > sample and rows.kinds[number] == CLAUSE:
            offset = word >> u64(64 - PLACE_BITS)
            span = u64(last - first - sample + 1)
            for slot in scalar_range(0, sample):
                share = ((u64(slot) << u64(PLACE_BITS)) + offset) // u64(sample)
                cube = share * share * share >> u64(3 * PLACE_BITS - 32)
                place = i64(slot) + i64(cube * span >> u64(32))
                s.offered[u32(count)] = rows.literals[u32(first + place)] >> 1
                count += 1
            looked_at += sample
            continue
        at = first + i64((word >> u64(32)) * u64(last - first) >> u64(32))
        enough = count + sample
        for _ in scalar_range(first, last):
            literal = rows.literals[u32(at)]
            s.offered[u32(count)] = literal >> 1
            count += s.values[literal >> u32(1)] != literal & 1
            looked_at += 1
            if count == enough:
                break
            at = first if at + 1 == last else at + 1
    s.counters[WORK] += 2 * looked_at + 4 * min(picks, violated)
    return min(picks, violated), count


@inlined
def _raise_weights(rows: Rows, s: State, controls: Controls, hard_rows: int, picks: int) -> int:
    size = FIRST_WEIGHT * controls.first_raise * s.reals[GROWTH_SO_FAR]
    amount = 1 + i64(size * min(s.counters[HARD], controls.crowd) / picks)
    work = 0
    for pick in scalar_range(0, picks):
        work += raise_weight(rows, s, s.picked[pick], amount, controls.threshold)
    s.reals[GROWTH_SO_FAR] *= 1 + controls.growth / hard_rows
    if size > HEAVY_WEIGHT or s.counters[TOTAL_WEIGHT] > HEAVY_WEIGHT * hard_rows:
        work += scale_weights_down(rows, s, controls.threshold)
    return work


@inlined
def _note_best(s: State) -> None:
    counters = s.counters
    counters[FEWEST_VIOLATED] = min(counters[FEWEST_VIOLATED], counters[HARD])
    if not counters[HARD] and counters[PENALTY] < counters[BEST_PENALTY]:
        is_first = counters[BEST_STEP] < 0
        until_now = _UNSOLVED * counters[PENALTY] if is_first else float(counters[BEST_PENALTY])
        s.reals[PENALTY_AREA] += until_now * (counters[WORK] - counters[BEST_WORK])
        counters[BEST_WORK] = counters[WORK]
        counters[BEST_PENALTY] = counters[PENALTY]
        counters[BEST_STEP] = counters[STEPS]
