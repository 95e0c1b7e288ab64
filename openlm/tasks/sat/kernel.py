"""The search fused into one Numba loop, which makes the flips that `search.py` makes.

A clause's *state* is its true literals + (its repairs << 32), so one int64 sum of states holds both
a number of clauses and their repairs. Unsatisfied clauses are a bit set, so that the r-th can be
found in the order of the formula, as the tensors find it. A mispredicted branch costs as much as
dozens of instructions, so the usual case runs through loops of fixed length.

Numba's cache does not notice a change in another file, so constants come in as arguments.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numba.extending import intrinsic

POLICY, WALKSAT, PROBSAT, NOVELTY = range(4)  # heuristics.Kind
FEATURES = 12
LANES = 32  # hidden units are padded to a multiple of this, so that their loop vectorises
CHUNK = 12  # a literal's clauses are listed this many at a time, padded with ones that stay true
FAN = 32  # a count of unsatisfied clauses is kept for every FAN words, and every FAN^2
_LOW, _REPAIR = 0xFFFFFFFF, 1 << 32

# Nothing here allocates, so reference counting, which would double the time, is turned off.
_OPTIONS = {
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "nnan"},
}
_inlined = njit(forceinline=True, **_OPTIONS)
u32, u64, f32 = np.uint32, np.uint64, np.float32  # unsigned indices skip the check for negatives


class Problem(NamedTuple):
    """The arrays of `Formulas`, with the occurrences in chunks."""

    formula: Any
    first_clause: Any
    clause_starts: Any
    literals: Any
    first_literal: Any
    chunks: Any  # flat: CHUNK clauses, then the next chunk or 0. Literal i starts at chunk i


class Rule(NamedTuple):
    kind: int
    first: float  # a heuristic's parameters
    second: float
    table: Any  # by count: probSAT's weights, or the logarithms of the policy's features
    memory: int
    inputs: Any  # float32 [blocks x (FEATURES + 1) x LANES], flat: the first layer, its bias last
    hidden: Any  # float32 [layers, width + 1, width]: any further ones
    outputs: Any  # float32 [width]


class Rows(NamedTuple):
    """What lasts from one call to the next, as in `search.State`."""

    choice_keys: Any
    clause_keys: Any
    assignment: Any
    last_flip: Any
    flip_counts: Any
    states: Any
    flips: Any
    unsatisfied: Any
    halt: Any  # int64 [1]: another thread sets it, to end all rows after their present flip


class Scratch(NamedTuple):
    """One thread's working memory."""

    makes: Any  # for each variable, a sum over its unsatisfied clauses, as `_breaks` gives
    bit_set: Any
    block_counts: Any
    region_counts: Any
    changed: Any
    breaks: Any  # int64 [candidates]
    seen: Any  # float32 [candidates, FEATURES]
    weights: Any  # float32 [candidates]: in proportion to their probabilities
    activations: Any  # float32 [2, width]


class Tape(NamedTuple):
    """Where to write each decision, for training. Empty arrays record nothing."""

    offsets: Any
    seen: Any
    sizes: Any
    chosen: Any


class _Search(NamedTuple):
    """One row, and its formula's occurrences."""

    states: Any
    last_flip: Any
    flip_counts: Any
    first_literal: Any
    chunks: Any


@intrinsic
def _ones(typing_context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, args: builder.ctpop(args[0])


@_inlined
def _random(key: Any, counter: int) -> Any:
    """`Noise.word_at`."""
    x = u64(key) + u64(counter + 1) * u64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> u64(27))) * u64(0x94D049BB133111EB)
    return x ^ (x >> u64(31))


@njit(nogil=True, cache=True, **_OPTIONS)
def advance(
    problem: Problem, rule: Rule, rows: Rows, s: Scratch, tape: Tape, todo: Any, until: int
) -> None:
    """Run each row of `todo` until it is solved or has made `until` flips in all."""
    literals, keeps_makes = problem.literals, rule.kind in (POLICY, NOVELTY)
    for row in todo:
        f = problem.formula[row]
        starts = problem.clause_starts[problem.first_clause[f] : problem.first_clause[f + 1] + 1]
        first = problem.first_literal[f]
        variables = (problem.first_literal[f + 1] - first) // 2
        now = _Search(
            rows.states[row], rows.last_flip[row], rows.flip_counts[row], u64(first), problem.chunks
        )
        assignment, clauses = rows.assignment[row], len(starts) - 1
        choice_key, clause_key = rows.choice_keys[row], rows.clause_keys[row]
        flips, period = rows.flips[row], rule.memory * variables
        forget_at = (flips // max(1, period) + 1) * period if rule.kind == POLICY else -1
        unsatisfied = _count(s, now.states, starts, literals, assignment)
        _sum_makes(s, now.states, starts, literals, unsatisfied, variables)

        while unsatisfied and flips < until and not rows.halt[0]:
            rank = np.int64((_random(clause_key, flips) & u64(_LOW)) * u64(unsatisfied) >> u64(32))
            clause = _nth_unsatisfied(s, rank, clauses)
            candidates = literals[starts[clause] : starts[u32(clause + 1)]]
            uniform = f32(np.int64(_random(choice_key, flips) >> u64(40))) * f32(2.0**-24)
            if len(candidates) == 3:  # as a constant, so that the usual case has no loops
                slot = _choose(s, rule, now, candidates, 3, flips, uniform)
            else:
                slot = _choose(s, rule, now, candidates, len(candidates), flips, uniform)
            if len(tape.offsets):
                _record(tape, tape.offsets[row] + flips, s.seen, len(candidates), slot)

            literal = candidates[slot]
            variable = u32(literal >> 1)
            flips += 1
            assignment[variable] ^= 1
            now.last_flip[variable] = flips
            now.flip_counts[variable] += 1
            repaired = _update(s, now, u32(literal), 0, 0)
            changed = _update(s, now, u32(literal ^ 1), 1, repaired)
            for i in range(changed):
                clause, broken = s.changed[i], i >= repaired
                _toggle(s, clause, 2 * broken - 1, clauses)
                if keeps_makes:
                    change = now.states[clause] + 1 if broken else _REPAIR - now.states[clause]
                    _add_makes(s, starts, literals, clause, change)
            unsatisfied += changed - 2 * repaired

            if flips == forget_at:
                forget_at += period
                for c in range(clauses):
                    now.states[c] = (now.states[c] >> 33 << 32) + (now.states[c] & _LOW)
                for v in range(variables):
                    now.flip_counts[v] >>= 1
                _sum_makes(s, now.states, starts, literals, unsatisfied, variables)
        rows.flips[row], rows.unsatisfied[row] = flips, unsatisfied


@njit(**_OPTIONS)
def _count(s: Scratch, states: Any, starts: Any, literals: Any, assignment: Any) -> int:
    s.bit_set.fill(0)
    s.block_counts.fill(0)
    s.region_counts.fill(0)
    unsatisfied, clauses = 0, len(starts) - 1
    for clause in range(clauses):
        count = 0
        for literal in literals[starts[clause] : starts[clause + 1]]:
            count += assignment[literal >> 1] != (literal & 1)
        states[clause] = (states[clause] & ~_LOW) + count
        if count == 0:
            _toggle(s, u32(clause), 1, clauses)
            unsatisfied += 1
    return unsatisfied


@njit(**_OPTIONS)
def _sum_makes(
    s: Scratch, states: Any, starts: Any, literals: Any, unsatisfied: int, variables: int
) -> None:
    s.makes[:variables].fill(0)
    for rank in range(unsatisfied):
        clause = _nth_unsatisfied(s, rank, len(starts) - 1)
        _add_makes(s, starts, literals, clause, states[clause] + 1)


@_inlined
def _add_makes(s: Scratch, starts: Any, literals: Any, clause: Any, change: Any) -> None:
    begin, end = starts[clause], starts[u32(clause + 1)]
    if end - begin == 3:
        for offset in range(3):
            s.makes[literals[begin + u64(offset)] >> 1] += change
    else:
        for at in range(begin, end):
            s.makes[literals[at] >> 1] += change


@_inlined
def _toggle(s: Scratch, clause: Any, change: int, clauses: int) -> None:
    s.bit_set[clause >> 6] ^= u64(1) << u64(clause & 63)
    if clauses > 64 * FAN:
        s.block_counts[clause // u32(64 * FAN)] += change
        s.region_counts[clause // u32(64 * FAN * FAN)] += change


@_inlined
def _nth_unsatisfied(s: Scratch, rank: Any, clauses: int) -> Any:
    first, words = 0, (clauses + 63) >> 6
    if words > FAN:
        region, rank = _find(s.region_counts, 0, (words - 1) // FAN**2 + 1, rank, False)
        block, rank = _find(s.block_counts, region * FAN, FAN, rank, False)
        first, words = block * FAN, FAN
    at, rank = _find(s.bit_set, first, words, rank, True)
    word = s.bit_set[u32(at)]
    for skipped in range(3):
        word &= word - u64(rank > skipped)
    for _ in range(3, rank):
        word &= word - u64(1)
    return u32(64 * at + np.int64(_ones(~word & (word - u64(1)))))


@_inlined
def _find(counts: Any, first: int, size: int, rank: Any, as_bits: bool) -> tuple[int, Any]:
    """Which of `size` groups holds item number `rank`, and the item's number within that group."""
    at, left, within = first, rank, u64(rank)
    for i in range(first, first + size):
        left -= np.int64(_ones(counts[u32(i)])) if as_bits else np.int64(counts[u32(i)])
        at += left >= 0
        within = min(within, u64(left))
    return at, np.int64(within)


@_inlined
def _update(s: Scratch, now: Any, literal: Any, loses: int, changed: Any) -> Any:
    """Count a literal in or out. Clauses whose truth changes are listed, from `changed` on."""
    chunk = now.first_literal + u64(literal)
    while True:
        at = chunk * u64(CHUNK + 1)
        for i in range(CHUNK):
            clause = now.chunks[at + u64(i)]
            state = now.states[clause]
            changes = np.int64(u32(state) == loses)
            now.states[clause] = state - 1 if loses else state + 1 + changes * _REPAIR
            s.changed[u32(changed)] = clause
            changed += changes
        chunk = u64(now.chunks[at + u64(CHUNK)])
        if not chunk:
            return changed


@_inlined
def _breaks(now: Any, literal: Any) -> Any:
    """The number + (the repairs << 32) of the clauses that making `literal` true would break."""
    chunk, total = now.first_literal + u64(literal ^ 1), 0
    while True:
        at = chunk * u64(CHUNK + 1)
        for i in range(CHUNK):
            state = now.states[now.chunks[at + u64(i)]]
            total += state if u32(state) == 1 else 0
        chunk = u64(now.chunks[at + u64(CHUNK)])
        if not chunk:
            return total


@_inlined
def _choose(
    s: Scratch, rule: Rule, now: Any, candidates: Any, count: int, flips: int, uniform: Any
) -> Any:
    if rule.kind == POLICY:
        _describe(s, rule.table, now, candidates, count, flips)
        _policy(s, rule, count)
    elif rule.kind == PROBSAT:
        for i in range(count):
            s.weights[i] = rule.table[u32(_breaks(now, candidates[i]) & _LOW)]
    elif rule.kind == WALKSAT:
        _walksat(s, now, candidates, count, rule.first)
    else:
        _novelty(s, now, candidates, count, rule.first, rule.second)
    return _sample(s.weights, count, uniform)


@_inlined
def _sample(weights: Any, count: int, uniform: Any) -> Any:
    total = f32(0)
    for i in range(count):
        total += weights[i]
        weights[i] = total
    slot = 0
    for i in range(count - 1):
        slot += weights[i] <= uniform * total
    return u32(slot)


@_inlined
def _walksat(s: Scratch, now: Any, candidates: Any, count: int, noise: float) -> None:
    least, ties = _LOW, 0
    for i in range(count):
        s.breaks[i] = _breaks(now, candidates[i]) & _LOW
        least = min(least, s.breaks[i])
    for i in range(count):
        ties += s.breaks[i] == least
    walk = noise * (least > 0)
    for i in range(count):
        s.weights[i] = walk * ties + (1 - walk) * count * (s.breaks[i] == least)


@_inlined
def _novelty(s: Scratch, now: Any, candidates: Any, count: int, noise: float, walk: float) -> None:
    last_flip = now.last_flip
    best = second = newest = 0
    top = runner_up = -(2**62)
    for i in range(count):
        v = candidates[i] >> 1
        merit = ((s.makes[v] & _LOW) - (_breaks(now, candidates[i]) & _LOW) << 36) - last_flip[v]
        second = best if merit > top else (i if merit > runner_up else second)
        best = i if merit > top else best
        top, runner_up = max(top, merit), max(runner_up, min(top, merit))
        newest = max(newest, last_flip[v])
    switch = noise * ((newest > 0) & (last_flip[candidates[u32(best)] >> 1] == newest))
    for i in range(count):
        greedy = (1 - switch) * (i == best) + switch * (i == second)
        s.weights[i] = walk + (1 - walk) * count * greedy


@_inlined
def _describe(s: Scratch, logs: Any, now: Any, candidates: Any, count: int, flips: int) -> None:
    """`features.features`, into `s.seen`."""
    cap, seen, newest = len(logs) - 1, s.seen, 1
    last_flip, flip_counts = now.last_flip, now.flip_counts
    sum_breaks = sum_waits = sum_flips = sum_broken = sum_made = f32(0)
    for i in range(count):
        v = candidates[i] >> 1
        breaks, makes = _breaks(now, candidates[i]), s.makes[v]
        waited = min(flips - last_flip[v], cap) if last_flip[v] else cap
        newest = max(newest, last_flip[v])
        log_breaks, log_wait = logs[u32(min(breaks & _LOW, cap))], logs[u32(waited)] * f32(0.5)
        log_flips = logs[u32(min(flip_counts[v], cap))]
        broken, made = logs[u32(min(breaks >> 32, cap))], logs[u32(min(makes >> 32, cap))]
        seen[i, 0], seen[i, 1], seen[i, 2] = log_breaks - f32(1), breaks == 0, log_breaks
        seen[i, 3] = logs[u32(min((makes & _LOW) - 1, cap))]
        seen[i, 4], seen[i, 5], seen[i, 7] = log_wait - f32(1.5), waited == 0, log_wait
        seen[i, 8], seen[i, 9], seen[i, 10], seen[i, 11] = log_flips, broken, made, broken - made
        sum_breaks, sum_waits = sum_breaks + log_breaks, sum_waits + log_wait
        sum_flips, sum_broken, sum_made = (
            sum_flips + log_flips,
            sum_broken + broken,
            sum_made + made,
        )
    share = f32(1) / f32(count)
    for i in range(count):
        seen[i, 6] = last_flip[candidates[i] >> 1] == newest
        seen[i, 2] -= sum_breaks * share
        seen[i, 7] -= sum_waits * share
        seen[i, 8] -= sum_flips * share
        seen[i, 9] -= sum_broken * share
        seen[i, 10] -= sum_made * share


@_inlined
def _policy(s: Scratch, rule: Rule, count: int) -> None:
    top = f32(-1e30)
    for i in range(count):
        logit = _deep_logit(s, rule, i) if len(rule.hidden) else _logit(s.seen, rule, i)
        s.weights[i], top = logit, max(top, logit)
    for i in range(count):
        s.weights[i] = _exp(s.weights[i] - top)


@_inlined
def _exp(x: Any) -> Any:
    """e^x for x <= 0, to float32's precision. Calling libm would spill every register."""
    x = max(x, f32(-80)) * f32(1 / math.log(2))
    whole = np.int32(x - f32(0.5))
    y = (x - f32(whole)) * f32(math.log(2))
    series = f32(1 / 24) + y * (f32(1 / 120) + y * f32(1 / 720))
    series = f32(1) + y * (f32(1) + y * (f32(1 / 2) + y * (f32(1 / 6) + y * series)))
    return series * np.int32((whole + 127) << 23).view(np.float32)


@_inlined
def _unit(seen: Any, inputs: Any, i: int, block: int, lane: int) -> Any:
    at = u64(block * (FEATURES + 1) * LANES + lane)
    total = inputs[at + u64(FEATURES * LANES)]
    for feature in range(FEATURES):
        total += inputs[at + u64(feature * LANES)] * seen[i, feature]
    return total if total > 0 else f32(0)


@_inlined
def _logit(seen: Any, rule: Rule, i: int) -> Any:
    logit = f32(0)
    for block in range(len(rule.outputs) // LANES):
        for lane in range(LANES):
            logit += _unit(seen, rule.inputs, i, block, lane) * rule.outputs[block * LANES + lane]
    return logit


@njit(**_OPTIONS)
def _deep_logit(s: Scratch, rule: Rule, i: int) -> Any:
    width, now, after = len(rule.outputs), s.activations[0], s.activations[1]
    for unit in range(width):
        now[unit] = _unit(s.seen, rule.inputs, i, unit // LANES, unit % LANES)
    for layer in range(len(rule.hidden)):
        for unit in range(width):
            after[unit] = rule.hidden[layer, width, unit]
        for source in range(width):
            value = now[source]
            for unit in range(width):
                after[unit] += rule.hidden[layer, source, unit] * value
        for unit in range(width):
            now[unit] = max(after[unit], f32(0))
    logit = f32(0)
    for unit in range(width):
        logit += now[unit] * rule.outputs[unit]
    return logit


@_inlined
def _record(tape: Tape, at: int, seen: Any, count: int, slot: Any) -> None:
    tape.sizes[at], tape.chosen[at] = count, slot
    for i in range(count):
        for feature in range(FEATURES):
            tape.seen[at, i, feature] = seen[i, feature]
