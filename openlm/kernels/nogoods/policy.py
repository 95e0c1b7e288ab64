"""`real_features.features` and the MLP, for one step of one search."""

import math

import numpy as np

from openlm.core.compiling import Floats, Indices, f32, i64, inlined, u32, u64
from openlm.kernels.nogoods import real_columns as column
from openlm.kernels.nogoods.layout import (
    BLOCK,
    CAP,
    HELD,
    LAST_MOVE,
    LEFT_AT,
    MOVE_COUNT,
    MOVED_AT,
    REPAIR_SHIFT,
    SWEEP,
)
from openlm.kernels.nogoods.real_columns import NUM_BASE_FEATURES, NUM_FEATURES
from openlm.kernels.nogoods.scratch import Scratch
from openlm.kernels.nogoods.state import COUNT, Search
from openlm.kernels.nogoods.vectors import block_logit
from openlm.kernels.scalar_range import scalar_range

OLD, NEW, IS_LONG = range(3)  # the columns of a step's moves


@inlined
def base_features(
    s: Search, features: Floats, logs: Floats, moves: Indices, count: int, step: int
) -> None:
    """The features that every policy sees."""
    newest = 1
    sum_breaks = sum_waits = sum_moves = sum_broken = sum_made = f32(0)
    for i in scalar_range(0, count):
        x = features[i]
        past = s.history[u32(moves[i, OLD] >> s.bits)]
        breaks = s.break_make[moves[i, NEW]]
        makes = s.break_make[moves[i, OLD]]
        waited = min(step - past[LAST_MOVE], CAP) if past[LAST_MOVE] else CAP
        newest = max(newest, past[LAST_MOVE])
        log_breaks = logs[u32(min(breaks & COUNT, CAP))]
        log_wait = logs[u32(waited)] * f32(0.5)
        log_moves = logs[u32(min(past[MOVE_COUNT], CAP))]
        broken = logs[u32(min(breaks >> REPAIR_SHIFT, CAP))]
        made = logs[u32(min(makes >> REPAIR_SHIFT, CAP))]
        x[column.BREAKS] = log_breaks - f32(1)
        x[column.BREAKS_NOTHING] = breaks == 0
        x[column.RELATIVE_BREAKS] = log_breaks
        x[column.MAKES] = logs[min(u32((makes & COUNT) - 1), u32(CAP))]
        x[column.WAIT] = log_wait - f32(1.5)
        x[column.JUST_MOVED] = waited == 0
        x[column.RELATIVE_WAIT] = log_wait
        x[column.RELATIVE_MOVE_COUNT] = log_moves
        x[column.RELATIVE_WEIGHTED_BREAKS] = broken
        x[column.RELATIVE_WEIGHTED_MAKES] = made
        x[column.REPAIR_BALANCE] = broken - made
        sum_breaks = sum_breaks + log_breaks
        sum_waits = sum_waits + log_wait
        sum_moves = sum_moves + log_moves
        sum_broken = sum_broken + broken
        sum_made = sum_made + made
    share = f32(1) / f32(count)
    for i in scalar_range(0, count):
        x = features[i]
        x[column.MOVED_MOST_RECENTLY] = s.history[u32(moves[i, OLD] >> s.bits), LAST_MOVE] == newest
        x[column.RELATIVE_BREAKS] -= sum_breaks * share
        x[column.RELATIVE_WAIT] -= sum_waits * share
        x[column.RELATIVE_MOVE_COUNT] -= sum_moves * share
        x[column.RELATIVE_WEIGHTED_BREAKS] -= sum_broken * share
        x[column.RELATIVE_WEIGHTED_MAKES] -= sum_made * share


@inlined
def further_features(
    s: Search, features: Floats, moves: Indices, count: int, sweep_time: int, progress: np.float32
) -> None:
    breadth = _rough_log2(count) * f32(0.5) - f32(1)
    for i in scalar_range(0, count):
        x = features[i]
        old = moves[i, OLD]
        new = moves[i, NEW]
        loss = (s.break_make[new] & COUNT) - (s.break_make[old] & COUNT)
        age = sweep_time - s.history[u32(old >> s.bits), MOVED_AT]
        occurrences = _occurrences(s, old)
        x[column.LOSS] = f32(min(max(loss, -8), 8)) * f32(0.5)
        x[column.LOSS_FOR_DEGREE] = f32(loss) / np.sqrt(f32(occurrences))
        x[column.AGE] = _rough_log2(_sixteenths(age) + 1) * f32(0.25) - f32(1.5)
        x[column.TIME_AWAY] = _rough_log2(
            _sixteenths(sweep_time - s.times[new, LEFT_AT]) + 1
        ) * f32(0.25) - f32(1.5)
        x[column.POLARITY] = _rough_log2(_occurrences(s, new) + 1) - _rough_log2(occurrences + 1)
        held_new = s.times[new, HELD] + 4 * SWEEP
        held_old = s.times[old, HELD] + age + 4 * SWEEP
        x[column.HELD_TIME_BALANCE] = (_rough_log2(held_new) - _rough_log2(held_old)) * f32(0.25)
        x[column.NEAR_BALANCE] = x[column.NEAR_MAKES] = 0
        if moves[i, IS_LONG]:
            near_makes = _rough_log2(_missing(s, old, 1) + 1)
            x[column.NEAR_BALANCE] = near_makes - _rough_log2(_missing(s, new, 2) + 1)
            x[column.NEAR_MAKES] = near_makes - _rough_log2(occurrences + 1) + f32(2)
        x[column.DEGREE] = _rough_log2(occurrences) * f32(0.5) - f32(1.5)
        x[column.IS_STAYING] = 0
        x[column.PROGRESS] = progress
        x[column.NUMBER_OF_MOVES] = breadth


@inlined
def features_of_staying(features: Floats, count: int) -> None:
    x = features[u64(count)]
    for feature in range(column.IS_STAYING):
        x[feature] = 0
    x[column.IS_STAYING] = 1
    x[column.PROGRESS] = features[0, column.PROGRESS]
    x[column.NUMBER_OF_MOVES] = features[0, column.NUMBER_OF_MOVES]


@inlined
def _sixteenths(time: int) -> int:
    return i64(u64(time) // u64(SWEEP // 16))


@inlined
def _occurrences(s: Search, literal: int) -> int:
    return i64(s.occurrence_starts[u32(literal + 1)]) - i64(s.occurrence_starts[literal])


@inlined
def _missing(s: Search, literal: int, missing: int) -> int:
    """How many of a literal's nogoods miss exactly so many literals."""
    count = 0
    for at in scalar_range(s.occurrence_starts[literal], s.occurrence_starts[u32(literal + 1)]):
        count += s.states[s.occurrences[at]] & COUNT == missing
    return count


@inlined
def _rough_log2(x: int) -> np.float32:
    return f32(f32(x).view(np.int32)) * f32(2.0**-23) - f32(127)


@inlined
def move_probabilities(
    scratch: Scratch, packed_weights: Floats, hidden: Floats, feature_count: int, choices: int
) -> None:
    """Sets `scratch.odds` in proportion to the choices' probabilities."""
    top = f32(-1e30)
    for i in scalar_range(0, choices):
        logit = f32(0)
        if len(hidden):
            logit = _deep_logit(
                scratch.features[i], scratch.activations, packed_weights, hidden, feature_count
            )
        elif feature_count == NUM_BASE_FEATURES:
            for block in scalar_range(
                0, u64(len(packed_weights)) // u64((NUM_BASE_FEATURES + 2) * BLOCK)
            ):
                logit += block_logit(packed_weights, block, scratch.features[i], NUM_BASE_FEATURES)
        else:
            for block in scalar_range(
                0, u64(len(packed_weights)) // u64((NUM_FEATURES + 2) * BLOCK)
            ):
                logit += block_logit(packed_weights, block, scratch.features[i], NUM_FEATURES)
        scratch.odds[i] = logit
        top = max(top, logit)
    for i in scalar_range(0, choices):
        scratch.odds[i] = _exp(scratch.odds[i] - top)


@inlined
def _exp(x: np.float32) -> np.float32:
    """e^x for x <= 0, to float32's precision. Calling libm would spill every register."""
    x = max(x, f32(-80)) * f32(1 / math.log(2))
    whole = np.int32(x - f32(0.5))
    y = (x - f32(whole)) * f32(math.log(2))
    series = f32(1 / 24) + y * (f32(1 / 120) + y * f32(1 / 720))
    series = f32(1) + y * (f32(1) + y * (f32(1 / 2) + y * (f32(1 / 6) + y * series)))
    return series * np.int32((whole + 127) << 23).view(np.float32)


@inlined
def _deep_logit(
    x: Floats, activations: Floats, packed_weights: Floats, hidden: Floats, feature_count: int
) -> np.float32:
    now = activations[0]
    after = activations[1]
    width = hidden.shape[2]
    for first in range(0, width, BLOCK):
        block = packed_weights[first * (feature_count + 2) :]
        units = now[first:]
        for unit in range(BLOCK):
            total = block[feature_count * BLOCK + unit]
            for feature in range(feature_count):
                total += block[feature * BLOCK + unit] * x[feature]
            units[unit] = max(total, f32(0))
    for layer in range(len(hidden)):
        for unit in range(width):
            after[unit] = hidden[layer, width, unit]
        for source in range(width):
            value = now[source]
            for unit in range(width):
                after[unit] += hidden[layer, source, unit] * value
        for unit in range(width):
            now[unit] = max(after[unit], f32(0))
    logit = f32(0)
    for unit in range(width):
        logit += (
            now[unit]
            * packed_weights[
                (unit // BLOCK * (feature_count + 2) + feature_count + 1) * BLOCK + unit % BLOCK
            ]
        )
    return logit
