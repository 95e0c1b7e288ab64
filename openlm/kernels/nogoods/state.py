"""One search's state, and how a move changes it. `layout.py` describes the arrays.

A mispredicted branch costs as much as dozens of instructions, so the inner loops have none.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from openlm.core.compiling import (
    Indices,
    Int32s,
    Ints,
    count_ones,
    i64,
    inlined,
    u32,
    u64,
)
from openlm.kernels.nogoods.indexed import (
    BITS,
    COMMON_SIZE,
    FIRST_LITERAL,
    FIRST_NOGOOD,
    NOGOODS,
    VALUES,
    VARIABLES,
    Arrays,
)
from openlm.kernels.nogoods.layout import (
    BEST,
    FAN,
    KEPT,
    LAST_MOVE,
    LITERAL_SHIFT,
    MOST_REPAIRS,
    MOVE_COUNT,
    REPAIR_SHIFT,
    STEPS,
    VIOLATED,
    SearchStates,
)
from openlm.kernels.nogoods.vectors import add_after, count_at_most, prefetch
from openlm.kernels.scalar_range import scalar_range

COUNT, REPAIR = 2**REPAIR_SHIFT - 1, 2**REPAIR_SHIFT
# The part of its state that a nogood which misses one literal adds to that literal's `break_make`.
_COUNT_AND_REPAIRS = 2**LITERAL_SHIFT - 1
_CACHED_NOGOODS = 2**16  # about as many as a core's own cache holds, with their lists


class Search(NamedTuple):
    """One row of `SearchStates`, and its problem's part of `Arrays`."""

    values: int
    bits: int
    common_size: int
    first_start: int
    starts: Indices
    literals: Indices
    occurrence_starts: Indices
    occurrences: Indices
    level_starts: Ints
    value: NDArray[np.int16]
    history: Ints
    times: Ints
    break_make: Ints
    states: Ints
    bit_set: Ints
    tree: Int32s


@inlined
def search_of(
    arrays: Arrays[NDArray], searches: SearchStates[NDArray], level_starts: Ints, row: int
) -> Search:
    own = arrays.table[searches.problem[row]]
    return Search(
        own[VALUES],
        own[BITS],
        own[COMMON_SIZE],
        i64(arrays.nogood_starts[own[FIRST_NOGOOD]]),
        arrays.nogood_starts[own[FIRST_NOGOOD] :],
        arrays.literals,
        arrays.occurrence_starts[own[FIRST_LITERAL] :],
        arrays.occurrences,
        level_starts,
        searches.value[row],
        searches.history[row, : own[VARIABLES]],
        searches.times[row],
        searches.break_make[row],
        searches.states[row, : own[NOGOODS]],
        searches.bit_set[row],
        searches.tree[row],
    )


@inlined
def span_of(s: Search, nogood: int) -> tuple[int, int]:
    """Where the nogood's literals begin and end. In a large problem, looking that up is slow."""
    if s.common_size:
        begin = s.first_start + s.common_size * i64(nogood)
        return begin, begin + s.common_size
    return i64(s.starts[nogood]), i64(s.starts[u32(nogood + 1)])


@inlined
def begin_if_new(s: Search, counters: Ints) -> None:
    """`counters` is the search's row of `SearchStates.counters`."""
    if counters[STEPS] < 0:
        counters[STEPS] = 0
        counters[VIOLATED] = counters[BEST] = _count_afresh(s)


@inlined
def _count_afresh(s: Search) -> int:
    violated = 0
    mask = (1 << s.bits) - 1
    for nogood in range(len(s.states)):
        state = 0
        for at in range(s.starts[nogood], s.starts[nogood + 1]):
            literal = s.literals[at]
            state += (s.value[literal >> s.bits] != literal & mask) * (
                (i64(literal) << LITERAL_SHIFT) + 1
            )
        s.states[nogood] = state
        add_to_conflicts(s, u32(nogood), 1)
        if state == 0:
            _toggle(s, u32(nogood), 1)
            violated += 1
    return violated


@inlined
def repairs_of(state: int) -> int:
    return state >> REPAIR_SHIFT & MOST_REPAIRS


@inlined
def add_to_conflicts(s: Search, nogood: int, change: int) -> None:
    state = s.states[nogood]
    if state & COUNT == 0:
        for at in scalar_range(*span_of(s, nogood)):
            s.break_make[s.literals[at]] += change
    elif state & COUNT == 1:
        s.break_make[u64(state) >> u64(LITERAL_SHIFT)] += change


@inlined
def add_repairs(s: Search, nogood: int, change: int) -> None:
    s.states[nogood] += change * REPAIR
    add_to_conflicts(s, nogood, change * REPAIR)


@inlined
def halve_repairs(s: Search) -> None:
    for nogood in range(len(s.states)):
        repairs = repairs_of(s.states[nogood])
        if repairs:
            add_repairs(s, u32(nogood), (repairs >> 1) - repairs)


@inlined
def halve_counts(s: Search) -> None:
    halve_repairs(s)
    for variable in range(len(s.history)):
        s.history[variable, MOVE_COUNT] >>= 1


@inlined
def move(
    s: Search, changed: Indices, old: int, new: int, step: int, best_step: int, counts_repairs: bool
) -> int:
    """Returns the change in the number of violated nogoods. `changed` is working memory."""
    variable = u32(old >> s.bits)
    mask = (1 << s.bits) - 1
    past = s.history[variable]
    # A variable's first move since the best step keeps its value, so a new best costs no copy.
    past[KEPT] = old & mask if past[LAST_MOVE] <= best_step else past[KEPT]
    past[LAST_MOVE] = step
    s.value[variable] = new & mask

    if len(s.states) > _CACHED_NOGOODS:  # both literals' nogoods then load side by side
        for at in scalar_range(s.occurrence_starts[new], s.occurrence_starts[u32(new + 1)]):
            prefetch(s.states, s.occurrences[at])
    return _update_occurrences(s, changed, old, -1, counts_repairs) + _update_occurrences(
        s, changed, new, 1, False
    )


@inlined
def _update_occurrences(
    s: Search, changed: Indices, literal: int, sign: int, counts_repairs: bool
) -> int:
    """The literal starts (1) or stops (-1) holding. Returns the change in violated nogoods."""
    share = (i64(literal) << LITERAL_SHIFT) + 1
    spare = u64(len(s.break_make) - 1)
    count = u64(0)
    for at in scalar_range(s.occurrence_starts[literal], s.occurrence_starts[u32(literal + 1)]):
        nogood = s.occurrences[at]
        state = s.states[nogood]
        s.states[nogood] = state - sign * share
        others = state - share if sign > 0 else state  # as it is with this literal holding
        changed[count] = nogood
        count += u64(others & COUNT == 0)
        sole = u64(others) >> u64(LITERAL_SHIFT) if others & COUNT == 1 else spare
        s.break_make[sole] += sign * (others & _COUNT_AND_REPAIRS)
    for at in scalar_range(0, count):
        _mark(s, changed[at], literal, sign, counts_repairs)
    return sign * i64(count)


@inlined
def _mark(s: Search, nogood: int, cause: int, sign: int, counts_repairs: bool) -> None:
    """The nogood has become violated (1), or has stopped being so (-1)."""
    _toggle(s, nogood, sign)
    repairs = repairs_of(s.states[nogood])
    change = sign * (1 + repairs * REPAIR)
    repair = (counts_repairs & (repairs < MOST_REPAIRS)) * REPAIR
    for at in scalar_range(*span_of(s, nogood)):
        s.break_make[s.literals[at]] += change
    s.states[nogood] += repair
    s.break_make[cause] += repair - change


@inlined
def _toggle(s: Search, nogood: int, sign: int) -> None:
    at = i64(nogood >> 6)
    s.bit_set[u64(at)] ^= 1 << (nogood & 63)
    for level in scalar_range(0, len(s.level_starts)):
        add_after(s.tree, s.level_starts[level] + (at & -FAN), at & (FAN - 1), sign)
        at = i64(u64(at) // u64(FAN))


@inlined
def nth_violated(s: Search, rank: int) -> int:
    at = 0
    top = u64(len(s.level_starts) - 1)
    for passed in scalar_range(0, len(s.level_starts)):
        node = s.level_starts[top - passed] + FAN * at
        child = i64(count_at_most(s.tree, node, rank)) - 1
        rank = rank - s.tree[u64(node + child)]
        at = FAN * at + child
    word = s.bit_set[u64(at)]
    for skipped in range(2):
        word &= word - (rank > skipped)
    for _ in scalar_range(2, rank):
        word &= word - 1
    return u32(64 * at + count_ones(~word & (word - 1)))
