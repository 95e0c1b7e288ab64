"""The loop that the policy and the focused rules share."""

import numpy as np
from numpy.typing import NDArray

from openlm.core.compiling import (
    Floats,
    Indices,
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
from openlm.kernels.nogoods.indexed import PERIOD, Arrays
from openlm.kernels.nogoods.layout import (
    BEST,
    BEST_STEP,
    HELD,
    LAST_MOVE,
    LEFT_AT,
    LONG,
    MOVE_COUNT,
    MOVED_AT,
    STEPS,
    SWEEP,
    SWEEP_TIME,
    VIOLATED,
    KernelPolicy,
    Kind,
    SearchStates,
    Tape,
)
from openlm.kernels.nogoods.policy import (
    IS_LONG,
    NEW,
    OLD,
    base_features,
    features_of_staying,
    further_features,
    move_probabilities,
)
from openlm.kernels.nogoods.real_columns import NUM_FEATURES
from openlm.kernels.nogoods.scratch import Scratch
from openlm.kernels.nogoods.state import (
    COUNT,
    Search,
    begin_if_new,
    halve_counts,
    move,
    nth_violated,
    search_of,
    span_of,
)
from openlm.kernels.scalar_range import scalar_range

POLICY, WALKSAT, NOVELTY, METROPOLIS = (
    int(Kind[name]) for name in ("POLICY", "WALKSAT", "NOVELTY", "METROPOLIS")
)


@Kernel
def advance(
    arrays: Arrays[NDArray],
    searches: SearchStates[NDArray],
    policy: KernelPolicy[NDArray],
    tape: Tape[NDArray],
    scratch: Scratch,
    rows: Ints,
    until: int,
) -> None:
    """Run each of `rows` until it is solved, or has made its limit or `until` steps in all."""
    learned = policy.kind == POLICY
    moves = scratch.moves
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
        horizon = searches.progress_steps[row]
        packed_weights = policy.packed_weights[searches.network[row]]
        hidden = policy.hidden[searches.network[row]]
        period = arrays.table[searches.problem[row], PERIOD]
        halve_at = (step // period + 1) * period if learned else -1

        while violated and step < end:
            uniform = random_uniform(choice_key, step)
            count = 0
            nogood = nth_violated(s, random_below(pick_key, step * policy.picks, violated))
            if policy.kind == METROPOLIS:
                count = 1
                slot = _metropolis(s, moves, nogood, policy.by_count, uniform)
            else:
                count = _list_moves(s, moves, nogood, 0)
                for pick in scalar_range(1, policy.picks):
                    rank = random_below(pick_key, step * policy.picks + i64(pick), violated)
                    count = _list_moves(s, moves, nth_violated(s, rank), count)
                if learned:
                    base_features(s, scratch.features, policy.by_count, moves, count, step)
                    if policy.feature_count == NUM_FEATURES:
                        progress = f32(2 * step) / f32(horizon) - f32(1) if horizon else f32(0)
                        further_features(s, scratch.features, moves, count, sweep_time, progress)
                    if policy.stay:
                        features_of_staying(scratch.features, count)
                    move_probabilities(
                        scratch, packed_weights, hidden, policy.feature_count, count + policy.stay
                    )
                    sweep_time += u32(SWEEP) // u32(violated)
                else:
                    _probabilities_by_rule(s, scratch.odds, moves, count, policy)
                slot = _sample(scratch.odds, count + policy.stay, uniform)
                if len(tape.sizes):
                    _record(
                        tape,
                        searches.tape_offsets[row] + step,
                        scratch.features,
                        count + policy.stay,
                        slot,
                    )
            step += 1
            if slot < count:
                old = moves[u32(slot), OLD]
                new = moves[u32(slot), NEW]
                if learned:
                    _note_time(s, old, sweep_time, policy.feature_count == NUM_FEATURES)
                violated += move(s, scratch.changed, old, new, step, best_step, learned)
                best_step = step if violated < best else best_step
                best = min(best, violated)
            if step == halve_at:
                halve_at += period
                halve_counts(s)
        counters[STEPS], counters[VIOLATED], counters[SWEEP_TIME] = step, violated, sweep_time
        counters[BEST], counters[BEST_STEP] = best, best_step


@inlined
def _other(s: Search, old: int, number: int) -> int:
    """The literal of the variable's `number`-th other value."""
    value = i64(old) & (1 << s.bits) - 1
    return i64(old) - value + number + (number >= value)


@inlined
def _list_moves(s: Search, moves: Indices, nogood: int, count: int) -> int:
    begin, end = span_of(s, nogood)
    for at in scalar_range(begin, end):
        old = s.literals[at]
        for number in scalar_range(0, s.values - 1):
            entry = moves[u32(count)]
            entry[OLD] = old
            entry[NEW] = _other(s, old, i64(number))
            entry[IS_LONG] = end - begin >= LONG
            count += 1
    return count


@inlined
def _note_time(s: Search, old: int, sweep_time: int, of_literals: bool) -> None:
    past = s.history[u32(old >> s.bits)]
    if of_literals:
        s.times[old, LEFT_AT] = sweep_time
        s.times[old, HELD] += sweep_time - past[MOVED_AT]
    past[MOVED_AT] = sweep_time
    past[MOVE_COUNT] += 1


@inlined
def _sample(weights: Floats, count: int, uniform: np.float32) -> int:
    total = f32(0)
    slot = 0
    for i in scalar_range(0, count):
        total += weights[i]
        weights[i] = total
    for i in scalar_range(0, count - 1):
        slot += weights[i] <= uniform * total
    return slot


@inlined
def _metropolis(
    s: Search, moves: Indices, nogood: int, acceptance: Floats, uniform: np.float32
) -> int:
    """Only the one move that is drawn is listed. Returns 0 to take it, and 1 to stay."""
    begin, end = span_of(s, nogood)
    others = u32(s.values - 1)
    count = (end - begin) * (s.values - 1)
    scaled = uniform * f32(count)
    slot = u32(min(i64(scaled), count - 1))
    old = s.literals[u32(begin + slot // others)]
    moves[0, OLD] = old
    moves[0, NEW] = _other(s, old, i64(slot % others))
    loss = (s.break_make[moves[0, NEW]] & COUNT) - (s.break_make[old] & COUNT)
    return i64(scaled - f32(slot) >= acceptance[u64(max(loss, 0))])


@inlined
def _probabilities_by_rule(
    s: Search, weights: Floats, moves: Indices, count: int, policy: KernelPolicy[NDArray]
) -> None:
    """A rule counts no repairs, so `break_make` holds plain counts."""
    if policy.kind == WALKSAT:
        least = COUNT
        ties = 0
        for i in scalar_range(0, count):
            least = min(least, s.break_make[moves[i, NEW]])
        for i in scalar_range(0, count):
            ties += s.break_make[moves[i, NEW]] == least
        walk = policy.noise * (least > 0)
        for i in scalar_range(0, count):
            weights[i] = walk * ties + (1 - walk) * count * (s.break_make[moves[i, NEW]] == least)
    elif policy.kind == NOVELTY:
        _novelty(s, weights, moves, count, policy.noise, policy.walk)
    else:
        for i in scalar_range(0, count):
            weights[i] = policy.by_count[u32(s.break_make[moves[i, NEW]])]


@inlined
def _novelty(
    s: Search, weights: Floats, moves: Indices, count: int, noise: float, walk: float
) -> None:
    best = second = newest = 0
    top = runner_up = -(2**62)
    for i in scalar_range(0, count):
        last_move = s.history[u32(moves[i, OLD] >> s.bits), LAST_MOVE]
        merit = (s.break_make[moves[i, OLD]] - s.break_make[moves[i, NEW]] << 36) - last_move
        second = best if merit > top else (i64(i) if merit > runner_up else second)
        best = i64(i) if merit > top else best
        top, runner_up = max(top, merit), max(runner_up, min(top, merit))
        newest = max(newest, last_move)
    is_newest = s.history[u32(moves[u32(best), OLD] >> s.bits), LAST_MOVE] == newest
    switch = noise * ((newest > 0) & is_newest)
    for i in scalar_range(0, count):
        weights[i] = walk + (1 - walk) * count * (
            (1 - switch) * (i64(i) == best) + switch * (i64(i) == second)
        )


@inlined
def _record(tape: Tape[NDArray], at: int, features: Floats, choices: int, slot: int) -> None:
    tape.sizes[at], tape.chosen[at] = choices, slot
    for i in scalar_range(0, choices):
        for feature in range(tape.features.shape[2]):
            tape.features[at, i, feature] = features[i, feature]
