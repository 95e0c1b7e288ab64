"""One search's state in the kernel, and how a flip or a heavier weight changes it.

`gains[HARD]` holds by how much each flip would lower the weighted violation of the hard rows, and
`gains[SOFT]` by how much it would lower the penalty. Rows of kind `ON_DEMAND` are left out of both.
The functions that change something return the work that it took.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from openlm.core.compiling import Bytes, Indices, Ints, i64, inlined, u32
from openlm.kernels.programs.controls import (
    FIRST_WEIGHT,
    MOST_PICKS,
    MOST_SAMPLE,
    MOST_WEIGHT,
    SCALE_DOWN_BITS,
    UNIT,
)
from openlm.kernels.programs.rows import CLAUSE, COUNTING, Encoding, Rows
from openlm.kernels.scalar_range import scalar_range

HARD, SOFT = range(2)
# The columns of `by_row`. HOLDING is the XOR of the variables whose literals hold, which names the
# variable if it is alone. SORT is twice the row's kind, plus HARD or SOFT.
SLACK, WEIGHT, HOLDING, SORT = range(4)
LAST_MOVE, KEPT = range(2)  # KEPT is the value at BEST_STEP, if the variable has moved since
# The first two counters are the numbers of violated rows, by HARD and SOFT.
STEPS, WORK, PENALTY, BEST_PENALTY, BEST_STEP, TOTAL_WEIGHT, FEWEST_VIOLATED, BEST_WORK = range(
    2, 10
)
GROWTH_SO_FAR, TYPICAL_CHANGE, PENALTY_AREA = range(3)
NEVER = -(2**20)  # as a step's number


class State(NamedTuple):
    counters: Ints  # -1 steps ask for a fresh start
    reals: NDArray[np.float64]
    values: Bytes
    history: Ints  # [variables, 2]
    gains: Ints  # [2, variables]
    by_row: Ints  # [rows, 4]
    violated: Indices  # [2, rows]: unordered lists
    places: Indices  # [rows]: where a violated row is in its list
    picked: Indices  # these three are working memory of one step
    offered: Indices
    running_sums: NDArray[np.float64]

    @classmethod
    def of(cls, encoding: Encoding) -> "State":
        rows = encoding.rows
        variables = len(encoding.first_values)
        counters = np.zeros(32, np.int64)  # padded, so that threads share no cache line
        counters[[STEPS, BEST_STEP]] = -1
        counters[BEST_PENALTY] = encoding.penalty_limit
        is_soft = rows.soft_weights > 0
        weights = np.where(is_soft, rows.soft_weights, FIRST_WEIGHT)
        columns = rows.slack_at_zero, weights, np.zeros_like(weights), 2 * rows.kinds + is_soft
        return cls(
            counters=counters,
            reals=np.pad([1.0, encoding.mean_soft_weight], (0, 30)),
            values=encoding.first_values.copy(),
            history=np.full((variables, 2), NEVER, np.int64),
            gains=np.zeros((2, variables), np.int64),
            by_row=np.stack(columns, 1),
            violated=np.zeros((2, len(weights)), np.uint32),
            places=np.zeros(len(weights), np.uint32),
            picked=np.zeros(MOST_SAMPLE, np.uint32),
            offered=np.zeros(MOST_PICKS * MOST_SAMPLE, np.uint32),
            running_sums=np.zeros(MOST_PICKS * MOST_SAMPLE),
        )


@inlined
def begin(rows: Rows, s: State, threshold: int) -> None:
    for variable in range(len(s.values)):
        for at in scalar_range(*_occurrences_of(rows, variable)):
            row = s.by_row[rows.occurrences[at]]
            row[SLACK] += rows.effects[at] * s.values[variable]
            row[HOLDING] ^= variable if (rows.effects[at] > 0) == s.values[variable] else 0
    for number in range(len(s.by_row)):
        row = s.by_row[number]
        _add_to_gains(rows, s, u32(number), row[WEIGHT], threshold)
        if row[SLACK] < 0:
            _add_to_list(s, u32(number))
        if row[SORT] & 1 == HARD:
            s.counters[TOTAL_WEIGHT] += row[WEIGHT]
    s.counters[STEPS] = 0
    s.counters[FEWEST_VIOLATED] = s.counters[HARD]


@inlined
def _occurrences_of(rows: Rows, variable: int) -> tuple[int, int]:
    return rows.occurrence_starts[u32(variable)], rows.occurrence_starts[u32(variable + 1)]


@inlined
def gains_of(rows: Rows, s: State, variable: int, threshold: int) -> tuple[int, int]:
    """Those for the hard and for the soft rows, with the rows of every kind."""
    hard = s.gains[HARD, variable]
    soft = s.gains[SOFT, variable]
    direction = 1 - 2 * i64(s.values[variable])
    for at in scalar_range(rows.occurrence_starts[variable], rows.on_demand_ends[variable]):
        number = rows.occurrences[at]
        row = s.by_row[number]
        short_before = max(0, -row[SLACK])
        short_after = max(0, -row[SLACK] - direction * rows.effects[at])
        mended = row[WEIGHT] * (i64(short_before > 0) - i64(short_after > 0))
        if row[SORT] & 1 == SOFT:
            soft += mended
        else:
            slope = float(row[WEIGHT] * (UNIT - threshold)) * rows.per_coefficient[number]
            hard += mended * threshold + i64(slope * short_before) - i64(slope * short_after)
    return hard, soft


@inlined
def _worth_of_one_more(slack: int, side: int, threshold: int) -> int:
    """For a row of ones, at a weight of 1: what it gains if its slack goes up by 1 from this."""
    last = 1 if side == SOFT else UNIT
    earlier = 0 if side == SOFT else UNIT - threshold
    return 0 if slack >= 0 else last if slack == -1 else earlier


@inlined
def _add_to_all(rows: Rows, gains: Ints, number: int, amount: int) -> int:
    first, last = rows.starts[number], rows.starts[u32(number + 1)]
    for at in scalar_range(first, last):
        gains[rows.literals[at] >> u32(1)] += amount
    return 8 + i64(last - first)


@inlined
def _add_by_value(rows: Rows, s: State, number: int, if_holding: int, if_not: int) -> int:
    gains = s.gains[s.by_row[number, SORT] & 1]
    first, last = rows.starts[number], rows.starts[u32(number + 1)]
    for at in scalar_range(first, last):
        variable = rows.literals[at] >> u32(1)
        holds = i64(s.values[variable] == rows.literals[at] & 1)
        gains[variable] += if_not + holds * (if_holding - if_not)
    return 12 + 3 * i64(last - first) // 2


@inlined
def _add_to_gains(rows: Rows, s: State, number: int, weight: int, threshold: int) -> int:
    """Add the row's share of its variables' gains, as if it had this weight."""
    row = s.by_row[number]
    kind, side, slack = row[SORT] >> 1, row[SORT] & 1, row[SLACK]
    if slack > 0 or not (kind == CLAUSE or kind == COUNTING):  # noqa: SIM109
        return 0
    if_not = weight * _worth_of_one_more(slack, side, threshold)
    if_holding = -weight * _worth_of_one_more(slack - 1, side, threshold)
    if kind == COUNTING:
        return _add_by_value(rows, s, number, if_holding, if_not)
    if slack < 0:
        return _add_to_all(rows, s.gains[side], number, if_not)
    s.gains[side, u32(row[HOLDING])] += if_holding
    return 0


@inlined
def raise_weight(rows: Rows, s: State, number: int, amount: int, threshold: int) -> int:
    amount = min(amount, MOST_WEIGHT - s.by_row[number, WEIGHT])
    s.by_row[number, WEIGHT] += amount
    s.counters[TOTAL_WEIGHT] += amount
    return _add_to_gains(rows, s, number, amount, threshold)


@inlined
def scale_weights_down(rows: Rows, s: State, threshold: int) -> int:
    work = 4 * len(s.by_row)
    for number in range(len(s.by_row)):
        row = s.by_row[number]
        if row[SORT] & 1 == HARD:
            change = 1 + (row[WEIGHT] >> SCALE_DOWN_BITS) - row[WEIGHT]
            work += raise_weight(rows, s, u32(number), change, threshold)
    s.reals[GROWTH_SO_FAR] /= 2**SCALE_DOWN_BITS
    return work


@inlined
def flip(rows: Rows, s: State, variable: int, threshold: int) -> int:
    direction = 1 - 2 * i64(s.values[variable])
    s.values[variable] ^= 1
    first, last = _occurrences_of(rows, variable)
    work = 4 * i64(last - first)
    for at in scalar_range(first, last):
        number = rows.occurrences[at]
        row = s.by_row[number]
        before = row[SLACK]
        after = before + direction * rows.effects[at]
        row[SLACK] = after
        row[HOLDING] ^= variable
        if min(before, after) > 0:
            continue
        if row[SORT] >> 1 == CLAUSE:
            work += _update_clause(rows, s, number, variable, before, after)
        elif row[SORT] >> 1 == COUNTING:
            work += _update_counting(rows, s, number, variable, before, after, threshold)
        if after < 0 <= before:
            _add_to_list(s, number)
        elif before < 0 <= after:
            _remove_from_list(s, number)
    return work


@inlined
def _update_clause(
    rows: Rows, s: State, number: int, variable: int, before: int, after: int
) -> int:
    row = s.by_row[number]
    gains = s.gains[row[SORT] & 1]
    amount = (after - before) * row[WEIGHT] * (1 if row[SORT] & 1 == SOFT else UNIT)
    if min(before, after) == 0:  # another variable starts or stops being the only one that holds
        gains[u32(row[HOLDING] ^ (variable if after else 0))] += amount
        return 4
    gains[variable] -= amount
    return _add_to_all(rows, gains, number, -amount)


@inlined
def _update_counting(
    rows: Rows, s: State, number: int, variable: int, before: int, after: int, threshold: int
) -> int:
    side, weight = s.by_row[number, SORT] & 1, s.by_row[number, WEIGHT]
    was_if_not = weight * _worth_of_one_more(before, side, threshold)
    was_if_holding = -weight * _worth_of_one_more(before - 1, side, threshold)
    if_not = weight * _worth_of_one_more(after, side, threshold) - was_if_not
    if_holding = -weight * _worth_of_one_more(after - 1, side, threshold) - was_if_holding
    # The flipped variable's old share was that of the other group.
    s.gains[side, variable] += (after - before) * (was_if_holding - was_if_not)
    return _add_by_value(rows, s, number, if_holding, if_not) if if_holding or if_not else 4


@inlined
def _add_to_list(s: State, number: int) -> None:
    side = s.by_row[number, SORT] & 1
    s.violated[side, s.counters[side]] = number
    s.places[number] = s.counters[side]
    s.counters[side] += 1
    s.counters[PENALTY] += side * s.by_row[number, WEIGHT]


@inlined
def _remove_from_list(s: State, number: int) -> None:
    side = s.by_row[number, SORT] & 1
    s.counters[side] -= 1
    last = s.violated[side, s.counters[side]]
    s.violated[side, s.places[number]] = last
    s.places[last] = s.places[number]
    s.counters[PENALTY] -= side * s.by_row[number, WEIGHT]
