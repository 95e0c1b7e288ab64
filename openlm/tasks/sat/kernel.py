"""The search fused into one Numba loop, which makes the flips that `search.py` makes.

Where the tensors count a candidate's breaks and makes on demand, the loop keeps them for every
variable. A clause's *worth* is 1 + (its repairs << 32), so one int64 sum of worths holds both a
number of clauses and their repairs. Unsatisfied clauses are a bit set, so that the r-th can be
found in the order of the formula, as the tensors find it.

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
_LOW, _REPAIR = 0xFFFFFFFF, 1 << 32
_BLOCK = 12  # a count of unsatisfied clauses is kept for every 2^12, so large sets are skipped

# Nothing here allocates, so reference counting, which would double the time, is turned off.
_OPTIONS = {
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "nnan"},
}
_inlined = njit(forceinline=True, **_OPTIONS)
u32, u64, f32 = np.uint32, np.uint64, np.float32  # unsigned indices skip the check for negatives


class Problem(NamedTuple):
    """The arrays of `Formulas`."""

    formula: Any
    first_clause: Any
    clause_starts: Any
    literals: Any
    first_literal: Any
    occurrence_starts: Any
    occurrences: Any


class Rule(NamedTuple):
    kind: int
    first: float  # a heuristic's parameters
    second: float
    table: Any  # by count: probSAT's weights, or the logarithms of the policy's features
    memory: int
    inputs: Any  # float32 [blocks, FEATURES + 1, LANES]: the first layer, its bias last
    hidden: Any  # float32 [layers, width + 1, width]: any further ones
    outputs: Any  # float32 [width]


class Rows(NamedTuple):
    """What lasts from one call to the next, as in `search.State`."""

    choice_keys: Any
    clause_keys: Any
    assignment: Any
    last_flip: Any
    flip_counts: Any
    worth: Any
    flips: Any
    unsatisfied: Any


class Scratch(NamedTuple):
    """One thread's working memory."""

    true_counts: Any
    true_xor: Any  # the XOR of a clause's true variables: with only one, that variable
    breaks: Any  # its size is a power of two, so that any such XOR is an index
    makes: Any
    bit_set: Any
    block_counts: Any
    changed: Any
    seen: Any  # float32 [candidates, FEATURES]
    weights: Any  # float32 [candidates]: in proportion to their probabilities
    activations: Any  # float32 [2, width]


class Tape(NamedTuple):
    """Where to write each decision, for training. Empty arrays record nothing."""

    offsets: Any
    seen: Any
    sizes: Any
    chosen: Any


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
    literals, occurrences = problem.literals, problem.occurrences
    keeps_makes = rule.kind in (POLICY, NOVELTY)
    for row in todo:
        f = problem.formula[row]
        starts = problem.clause_starts[problem.first_clause[f] : problem.first_clause[f + 1] + 1]
        lists = problem.occurrence_starts[
            problem.first_literal[f] : problem.first_literal[f + 1] + 1
        ]
        assignment, worth = rows.assignment[row], rows.worth[row]
        last_flip, flip_counts = rows.last_flip[row], rows.flip_counts[row]
        choice_key, clause_key = rows.choice_keys[row], rows.clause_keys[row]
        flips, period = rows.flips[row], rule.memory * (len(lists) // 2)
        forget_at = (flips // max(1, period) + 1) * period if rule.kind == POLICY else -1
        unsatisfied = _count(s, starts, literals, assignment)
        _sum_worths(s, starts, literals, worth)

        while unsatisfied and flips < until:
            rank = np.int64((_random(clause_key, flips) & u64(_LOW)) * u64(unsatisfied) >> u64(32))
            clause = _nth_unsatisfied(s, rank)
            candidates = literals[starts[clause] : starts[u32(clause + 1)]]
            uniform = f32(np.int64(_random(choice_key, flips) >> u64(40))) * f32(2.0**-24)
            if len(candidates) == 3:  # as a constant, so that the usual case has no loops
                slot = _choose(s, rule, candidates, 3, last_flip, flip_counts, flips, uniform)
            else:
                count = len(candidates)
                slot = _choose(s, rule, candidates, count, last_flip, flip_counts, flips, uniform)
            if len(tape.offsets):
                _record(tape, tape.offsets[row] + flips, s.seen, len(candidates), slot)

            literal = candidates[slot]
            variable = u32(literal >> 1)
            flips += 1
            assignment[variable] ^= 1
            last_flip[variable] = flips
            flip_counts[variable] += 1
            repaired = _update(s, occurrences, lists, u32(literal), worth, 0)
            _settle(s, repaired, starts, literals, worth, variable, 0, keeps_makes)
            broken = _update(s, occurrences, lists, u32(literal ^ 1), worth, 1)
            _settle(s, broken, starts, literals, worth, variable, 1, keeps_makes)
            unsatisfied += broken - repaired

            if flips == forget_at:
                forget_at += period
                for c in range(len(starts) - 1):
                    worth[c] = (worth[c] >> 33 << 32) + 1
                for v in range(len(lists) // 2):
                    flip_counts[v] >>= 1
                _sum_worths(s, starts, literals, worth)
        rows.flips[row], rows.unsatisfied[row] = flips, unsatisfied


@njit(**_OPTIONS)
def _count(s: Scratch, starts: Any, literals: Any, assignment: Any) -> int:
    s.bit_set.fill(0)
    s.block_counts.fill(0)
    unsatisfied = 0
    for clause in range(len(starts) - 1):
        count = true_xor = 0
        for literal in literals[starts[clause] : starts[clause + 1]]:
            true = assignment[literal >> 1] != (literal & 1)
            count += true
            true_xor ^= (literal >> 1) * true
        s.true_counts[clause], s.true_xor[clause] = count, true_xor
        s.bit_set[clause >> 6] |= u64(count == 0) << u64(clause & 63)
        s.block_counts[clause >> _BLOCK] += count == 0
        unsatisfied += count == 0
    return unsatisfied


@njit(**_OPTIONS)
def _sum_worths(s: Scratch, starts: Any, literals: Any, worth: Any) -> None:
    s.breaks.fill(0)
    s.makes.fill(0)
    for clause in range(len(starts) - 1):
        s.breaks[s.true_xor[clause]] += worth[clause] * (s.true_counts[clause] == 1)
        if s.true_counts[clause] == 0:
            for literal in literals[starts[clause] : starts[clause + 1]]:
                s.makes[literal >> 1] += worth[clause]


@_inlined
def _nth_unsatisfied(s: Scratch, rank: Any) -> Any:
    block = 0
    while rank >= s.block_counts[u32(block)]:
        rank -= s.block_counts[u32(block)]
        block += 1
    at = block << (_BLOCK - 6)
    while rank >= np.int64(_ones(s.bit_set[u32(at)])):
        rank -= np.int64(_ones(s.bit_set[u32(at)]))
        at += 1
    word = s.bit_set[u32(at)]
    for _ in range(rank):
        word &= word - u64(1)
    return u32(64 * at + np.int64(_ones(~word & (word - u64(1)))))


@_inlined
def _update(s: Scratch, occurrences: Any, lists: Any, literal: Any, worth: Any, loses: int) -> int:
    """Count a literal in or out, without a branch. Clauses whose truth changes are listed."""
    changed, variable = 0, u32(literal >> 1)
    for at in range(lists[literal], lists[u32(literal + 1)]):
        clause = occurrences[at]
        before, old_xor = np.int64(s.true_counts[clause]), s.true_xor[clause]
        others = before - loses  # true literals besides this one
        s.true_counts[clause] = others + 1 - loses
        s.true_xor[clause] = old_xor ^ variable
        other = u32(old_xor ^ (variable * loses))
        s.breaks[other] += (2 * loses - 1) * (worth[clause] & -np.int64(others == 1))
        s.changed[u32(changed)] = clause
        changed += others == 0
    return changed


@_inlined
def _settle(
    s: Scratch,
    changed: int,
    starts: Any,
    literals: Any,
    worth: Any,
    variable: Any,
    broken: int,
    keeps_makes: bool,
) -> None:
    """Note the clauses that the flip has just repaired, or just broken."""
    sign = 2 * broken - 1
    for i in range(changed):
        clause = s.changed[i]
        s.bit_set[clause >> 6] ^= u64(1) << u64(clause & 63)
        s.block_counts[clause >> _BLOCK] += sign
        if keeps_makes:
            change = sign * worth[clause]
            begin, end = starts[clause], starts[u32(clause + 1)]
            if end - begin == 3:
                for offset in range(3):
                    s.makes[literals[begin + u64(offset)] >> 1] += change
            else:
                for at in range(begin, end):
                    s.makes[literals[at] >> 1] += change
            worth[clause] += _REPAIR * (1 - broken)
        s.breaks[variable] -= sign * worth[clause]


@_inlined
def _choose(
    s: Scratch,
    rule: Rule,
    candidates: Any,
    count: int,
    last_flip: Any,
    flip_counts: Any,
    flips: int,
    uniform: Any,
) -> Any:
    if rule.kind == POLICY:
        _describe(s, rule.table, candidates, count, last_flip, flip_counts, flips)
        _policy(s, rule, count)
    elif rule.kind == PROBSAT:
        for i in range(count):
            s.weights[i] = rule.table[u32(s.breaks[candidates[i] >> 1] & _LOW)]
    elif rule.kind == WALKSAT:
        _walksat(s, candidates, count, rule.first)
    else:
        _novelty(s, candidates, count, last_flip, rule.first, rule.second)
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
def _walksat(s: Scratch, candidates: Any, count: int, noise: float) -> None:
    least, ties = _LOW, 0
    for i in range(count):
        least = min(least, s.breaks[candidates[i] >> 1] & _LOW)
    for i in range(count):
        ties += s.breaks[candidates[i] >> 1] & _LOW == least
    walk = noise * (least > 0)
    for i in range(count):
        is_least = s.breaks[candidates[i] >> 1] & _LOW == least
        s.weights[i] = walk * ties + (1 - walk) * count * is_least


@_inlined
def _novelty(
    s: Scratch, candidates: Any, count: int, last_flip: Any, noise: float, walk: float
) -> None:
    best = second = newest = 0
    top = runner_up = -(2**62)
    for i in range(count):
        v = candidates[i] >> 1
        merit = ((s.makes[v] & _LOW) - (s.breaks[v] & _LOW) << 36) - last_flip[v]
        second = best if merit > top else (i if merit > runner_up else second)
        best = i if merit > top else best
        top, runner_up = max(top, merit), max(runner_up, min(top, merit))
        newest = max(newest, last_flip[v])
    switch = noise * ((newest > 0) & (last_flip[candidates[u32(best)] >> 1] == newest))
    for i in range(count):
        greedy = (1 - switch) * (i == best) + switch * (i == second)
        s.weights[i] = walk + (1 - walk) * count * greedy


@_inlined
def _describe(
    s: Scratch, logs: Any, candidates: Any, count: int, last_flip: Any, flip_counts: Any, flips: int
) -> None:
    """`features.features`, into `s.seen`."""
    cap, seen, newest = len(logs) - 1, s.seen, 1
    sum_breaks = sum_waits = sum_flips = sum_broken = sum_made = f32(0)
    for i in range(count):
        v = candidates[i] >> 1
        breaks, makes = s.breaks[v], s.makes[v]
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
    total = inputs[block, FEATURES, lane]
    for feature in range(FEATURES):
        total += inputs[block, feature, lane] * seen[i, feature]
    return total if total > 0 else f32(0)


@_inlined
def _logit(seen: Any, rule: Rule, i: int) -> Any:
    logit = f32(0)
    for block in range(len(rule.inputs)):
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
