"""The loop of a policy that is a table. It is compiled, and cached, for each set of features."""

from collections.abc import Callable
from functools import cache

from numpy.typing import NDArray

from openlm.core.compiling import (
    Ints,
    Kernel,
    f32,
    i64,
    inlined,
    random_below,
    random_uniform,
    u32,
    u64,
)
from openlm.kernels.named_features import NOGOOD_COUNTERS, PROGRESS_STEPS, TIME_STEPS, FeatureSet
from openlm.kernels.nogoods.indexed import FIRST_LITERAL, PERIOD, Arrays
from openlm.kernels.nogoods.layout import (
    BEST,
    BEST_STEP,
    KEPT,
    LAST_MOVE,
    LEFT_AT,
    MOVED_AT,
    REPAIR_SHIFT,
    STEPS,
    SWEEP,
    SWEEP_TIME,
    VIOLATED,
    KernelPolicy,
    SearchStates,
    Tape,
)
from openlm.kernels.nogoods.policy import NEW, OLD
from openlm.kernels.nogoods.scratch import Scratch
from openlm.kernels.nogoods.state import (
    COUNT,
    begin_if_new,
    halve_repairs,
    move,
    nth_violated,
    search_of,
    span_of,
)
from openlm.kernels.nogoods.vectors import prefetch
from openlm.kernels.scalar_range import scalar_range
from openlm.kernels.specializing import floor_divide, specialized

# `kernel_for` gives each copy of `_advance` its own values of these four.
table_index: Callable[..., int]
KEEPS_REPAIRS = False
KEEPS_AGE = False
KEEPS_TIME_AWAY = False


def _advance(
    arrays: Arrays[NDArray],
    searches: SearchStates[NDArray],
    policy: KernelPolicy[NDArray],
    tape: Tape[NDArray],
    scratch: Scratch,
    rows: Ints,
    until: int,
) -> None:
    """Run each of `rows` until it is solved, or has made its limit or `until` steps in all."""
    moves = scratch.moves
    running_sums = scratch.odds
    records = len(tape.sizes) > 0
    for row in rows:
        s = search_of(arrays, searches, policy.level_starts, row)
        counters = searches.counters[row]
        begin_if_new(s, counters)
        step = counters[STEPS]
        violated = counters[VIOLATED]
        sweep_time = counters[SWEEP_TIME]
        best = counters[BEST]
        best_step = counters[BEST_STEP]
        end = min(until, searches.limits[row])
        choice_key = searches.choice_keys[row]
        pick_key = searches.pick_keys[row]
        progress_steps = searches.progress_steps[row]
        tape_offset = searches.tape_offsets[row]
        table = policy.packed_weights[searches.network[row]]
        hints = policy.hints[arrays.table[searches.problem[row], FIRST_LITERAL] :]
        period = arrays.table[searches.problem[row], PERIOD]
        halve_at = (step // period + 1) * period
        mask = (1 << s.bits) - 1

        while violated and step < end:
            count = 0
            total = f32(0)
            for pick in scalar_range(0, policy.picks):
                rank = random_below(pick_key, step * policy.picks + i64(pick), violated)
                nogood = nth_violated(s, rank)
                first, last = span_of(s, nogood)
                for at in scalar_range(first, last):
                    old = s.literals[at]
                    old_value = i64(old) & mask
                    past = s.history[u32(old >> s.bits)]
                    prefetch(s.occurrences, s.occurrence_starts[old & ~mask])
                    prefetch(s.occurrences, s.occurrence_starts[u32((old | mask) + 1)])
                    for other in scalar_range(0, s.values - 1):
                        new_value = i64(other) + (i64(other) >= old_value)
                        new = u32(i64(old) - old_value + new_value)
                        # These are `NOGOOD_COUNTERS`. The compiler drops those that go unread.
                        entry = table_index(  # noqa: F821
                            s.break_make[new] & COUNT,
                            s.break_make[old] & COUNT,
                            s.break_make[new] >> REPAIR_SHIFT,
                            s.break_make[old] >> REPAIR_SHIFT,
                            old_value,
                            new_value,
                            past[KEPT] if past[LAST_MOVE] > best_step else old_value,
                            i64(s.occurrence_starts[u32(old + 1)]) - i64(s.occurrence_starts[old]),
                            i64(hints[new]) if len(hints) else 0,
                            _in_time_steps(sweep_time - past[MOVED_AT]),
                            _in_time_steps(sweep_time - s.times[new, LEFT_AT]),
                            floor_divide(step * PROGRESS_STEPS, progress_steps),
                            last - first,
                            s.values,
                        )
                        total += table[u64(entry)]
                        running_sums[u32(count)] = total
                        moves[u32(count), OLD] = old
                        moves[u32(count), NEW] = new
                        if records:
                            tape.features[tape_offset + step, count, 0] = entry
                        count += 1
            if policy.stay:
                total += table[u64(len(table) - 1)]
            drawn = random_uniform(choice_key, step) * total
            slot = 0
            for i in scalar_range(0, count + policy.stay - 1):
                slot += running_sums[i] <= drawn
            if records:
                if policy.stay:
                    tape.features[tape_offset + step, count, 0] = len(table) - 1
                tape.sizes[tape_offset + step] = count + policy.stay
                tape.chosen[tape_offset + step] = slot

            step += 1
            if KEEPS_AGE or KEEPS_TIME_AWAY:
                sweep_time += u32(SWEEP) // u32(violated)
            if slot < count:
                old = moves[u32(slot), OLD]
                new = moves[u32(slot), NEW]
                if KEEPS_AGE:
                    s.history[u32(old >> s.bits), MOVED_AT] = sweep_time
                if KEEPS_TIME_AWAY:
                    s.times[old, LEFT_AT] = sweep_time
                violated += move(s, scratch.changed, old, new, step, best_step, KEEPS_REPAIRS)
                best_step = step if violated < best else best_step
                best = min(best, violated)
            if KEEPS_REPAIRS and step == halve_at:
                halve_at += period
                halve_repairs(s)
        counters[STEPS] = step
        counters[VIOLATED] = violated
        counters[SWEEP_TIME] = sweep_time
        counters[BEST] = best
        counters[BEST_STEP] = best_step


@inlined
def _in_time_steps(time: int) -> int:
    return i64(u64(time) // u64(SWEEP // TIME_STEPS))


def kernel_for(features: FeatureSet) -> Kernel:
    return _compiled(
        features.index.text,
        features.reads_any("broken_repairs", "made_repairs"),
        features.reads_any("age"),
        features.reads_any("time_away"),
    )


@cache
def _compiled(index: str, keeps_repairs: bool, keeps_age: bool, keeps_time_away: bool) -> Kernel:
    constants = {
        "KEEPS_REPAIRS": keeps_repairs,
        "KEEPS_AGE": keeps_age,
        "KEEPS_TIME_AWAY": keeps_time_away,
    }
    return specialized(_advance, index, NOGOOD_COUNTERS, constants)
