"""`features.features` and the MLP, for one step of one search."""

import math
from typing import Any

import numpy as np

from openlm.core.compiling import f32, i64, inlined, u32, u64
from openlm.search.cpu.state import COUNT, Search
from openlm.search.cpu.turns import turns
from openlm.search.cpu.vectors import block_logit
from openlm.search.features import ALL, CAP, FEW
from openlm.search.layout import BLOCK, HELD, LAST_MOVE, LEFT_AT, MOVE_COUNT, MOVED_AT, REPAIR_SHIFT
from openlm.search.reference import TICK

OLD, NEW, IS_LONG = range(3)  # the columns of a step's moves


@inlined
def describe(s: Search, seen: Any, logs: Any, moves: Any, count: int, step: int) -> None:
    """The first FEW features."""
    newest = 1
    sum_breaks = sum_waits = sum_moves = sum_broken = sum_made = f32(0)
    for i in turns(0, count):
        x, past = seen[i], s.history[u32(moves[i, OLD] >> s.bits)]
        breaks, makes = s.conflicts[moves[i, NEW]], s.conflicts[moves[i, OLD]]
        waited = min(step - past[LAST_MOVE], CAP) if past[LAST_MOVE] else CAP
        newest = max(newest, past[LAST_MOVE])
        log_breaks, log_wait = logs[u32(min(breaks & COUNT, CAP))], logs[u32(waited)] * f32(0.5)
        log_moves = logs[u32(min(past[MOVE_COUNT], CAP))]
        broken, made = (
            logs[u32(min(breaks >> REPAIR_SHIFT, CAP))],
            logs[u32(min(makes >> REPAIR_SHIFT, CAP))],
        )
        x[0], x[1], x[2] = log_breaks - f32(1), breaks == 0, log_breaks
        x[3], x[4], x[5] = (
            logs[min(u32((makes & COUNT) - 1), u32(CAP))],
            log_wait - f32(1.5),
            waited == 0,
        )
        x[7], x[8], x[9], x[10], x[11] = log_wait, log_moves, broken, made, broken - made
        sum_breaks, sum_waits, sum_moves = (
            sum_breaks + log_breaks,
            sum_waits + log_wait,
            sum_moves + log_moves,
        )
        sum_broken, sum_made = sum_broken + broken, sum_made + made
    share = f32(1) / f32(count)
    for i in turns(0, count):
        x = seen[i]
        x[6] = s.history[u32(moves[i, OLD] >> s.bits), LAST_MOVE] == newest
        x[2] -= sum_breaks * share
        x[7] -= sum_waits * share
        x[8] -= sum_moves * share
        x[9] -= sum_broken * share
        x[10] -= sum_made * share


@inlined
def describe_more(s: Search, seen: Any, moves: Any, count: int, clock: int, progress: Any) -> None:
    breadth = _rough_log2(count) * f32(0.5) - f32(1)
    for i in turns(0, count):
        x, old, new = seen[i], moves[i, OLD], moves[i, NEW]
        loss = (s.conflicts[new] & COUNT) - (s.conflicts[old] & COUNT)
        age = clock - s.history[u32(old >> s.bits), MOVED_AT]
        occurrences = _occurrences(s, old)
        x[12], x[13] = f32(min(max(loss, -8), 8)) * f32(0.5), f32(loss) / np.sqrt(f32(occurrences))
        x[14] = _rough_log2(_sixteenths(age) + 1) * f32(0.25) - f32(1.5)
        x[15] = _rough_log2(_sixteenths(clock - s.times[new, LEFT_AT]) + 1) * f32(0.25) - f32(1.5)
        x[16] = _rough_log2(_occurrences(s, new) + 1) - _rough_log2(occurrences + 1)
        held_new, held_old = s.times[new, HELD] + 4 * TICK, s.times[old, HELD] + age + 4 * TICK
        x[17] = (_rough_log2(held_new) - _rough_log2(held_old)) * f32(0.25)
        x[18] = x[19] = 0
        if moves[i, IS_LONG]:
            near_makes = _rough_log2(_missing(s, old, 1) + 1)
            x[18] = near_makes - _rough_log2(_missing(s, new, 2) + 1)
            x[19] = near_makes - _rough_log2(occurrences + 1) + f32(2)
        x[20], x[21], x[22], x[23] = (
            _rough_log2(occurrences) * f32(0.5) - f32(1.5),
            0,
            progress,
            breadth,
        )


@inlined
def describe_staying(seen: Any, count: int) -> None:
    x = seen[u64(count)]
    for feature in range(21):
        x[feature] = 0
    x[21], x[22], x[23] = 1, seen[0, 22], seen[0, 23]


@inlined
def _sixteenths(time: int) -> int:
    return i64(u64(time) // u64(TICK // 16))


@inlined
def _occurrences(s: Search, literal: Any) -> int:
    return i64(s.occurrence_starts[u32(literal + 1)]) - i64(s.occurrence_starts[literal])


@inlined
def _missing(s: Search, literal: Any, missing: int) -> int:
    """How many of a literal's nogoods miss exactly so many literals."""
    count = 0
    for at in turns(s.occurrence_starts[literal], s.occurrence_starts[u32(literal + 1)]):
        count += s.states[s.occurrences[at]] & COUNT == missing
    return count


@inlined
def _rough_log2(x: int) -> Any:
    return f32(f32(x).view(np.int32)) * f32(2.0**-23) - f32(127)


@inlined
def weigh(scratch: Any, inputs: Any, hidden: Any, features: int, choices: int) -> None:
    """Sets `scratch.weights` in proportion to the choices' probabilities."""
    top = f32(-1e30)
    for i in turns(0, choices):
        logit = f32(0)
        if len(hidden):
            logit = _deep_logit(scratch.seen[i], scratch.activations, inputs, hidden, features)
        elif features == FEW:
            for block in turns(0, u64(len(inputs)) // u64((FEW + 2) * BLOCK)):
                logit += block_logit(inputs, block, scratch.seen[i], FEW)
        else:
            for block in turns(0, u64(len(inputs)) // u64((ALL + 2) * BLOCK)):
                logit += block_logit(inputs, block, scratch.seen[i], ALL)
        scratch.weights[i], top = logit, max(top, logit)
    for i in turns(0, choices):
        scratch.weights[i] = _exp(scratch.weights[i] - top)


@inlined
def _exp(x: Any) -> Any:
    """e^x for x <= 0, to float32's precision. Calling libm would spill every register."""
    x = max(x, f32(-80)) * f32(1 / math.log(2))
    whole = np.int32(x - f32(0.5))
    y = (x - f32(whole)) * f32(math.log(2))
    series = f32(1 / 24) + y * (f32(1 / 120) + y * f32(1 / 720))
    series = f32(1) + y * (f32(1) + y * (f32(1 / 2) + y * (f32(1 / 6) + y * series)))
    return series * np.int32((whole + 127) << 23).view(np.float32)


@inlined
def _deep_logit(x: Any, activations: Any, inputs: Any, hidden: Any, features: int) -> Any:
    now, after, width = activations[0], activations[1], hidden.shape[2]
    for first in range(0, width, BLOCK):
        block, units = inputs[first * (features + 2) :], now[first:]
        for unit in range(BLOCK):
            total = block[features * BLOCK + unit]
            for feature in range(features):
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
            * inputs[(unit // BLOCK * (features + 2) + features + 1) * BLOCK + unit % BLOCK]
        )
    return logit
