"""A mixed-integer program in the 0-1 form that the local search knows.

A whole variable becomes a few bits. A *slack*, which is in one row only, becomes a ladder of soft
rows that charge for missing that row's bound by more and more.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from openlm.core.errors import InputError
from openlm.kernels.programs.rows import Assignment, Encoding
from openlm.problems.programs.binary import as_binary
from openlm.problems.programs.encoding import encode
from openlm.problems.programs.linear import LinearProgram
from openlm.problems.programs.program import BinaryProgram
from openlm.problems.programs.tolerance import TOLERANCE, Reals, by_row

_WIDEST = 1023  # the range of a whole variable
_UNARY_UP_TO = 4  # for such a range, each bit is worth 1
_RUNGS = np.array([0, 1, 2, 3, 4, 6, 9, 14, 22, 35, 56, 90, 145, 235, 380, 600, 1000, 1600])


@dataclass(frozen=True)
class Slacks:
    """A row has at most one that raises its sum, and one that lowers it."""

    columns: NDArray[np.int64]
    rows: NDArray[np.int64]
    rest: Reals  # the bound at which each is cheapest
    direction: Reals  # 1 if it leaves that bound upward, and else -1
    effect: Reals  # on its row's sum, of each unit by which it does

    @classmethod
    def of(cls, given: LinearProgram) -> "Slacks":
        least, most = given.whole_limits()
        costs, matrix = given.costs * (-1 if given.maximize else 1), given.matrix
        is_upward = (costs > 0) | ((costs == 0) & np.isfinite(least))
        rest = np.where(is_upward, least, most)
        is_alone = np.bincount(matrix.indices, minlength=len(costs)) == 1
        is_slack = is_alone & np.isfinite(rest) & (most > least + given.is_whole)
        entries = np.flatnonzero(is_slack[matrix.indices])
        columns = matrix.indices[entries].astype(np.int64)
        rows = np.searchsorted(matrix.indptr, entries, "right") - 1
        direction = np.where(is_upward[columns], 1.0, -1.0)
        effect = matrix.data[entries] * direction
        by_price = np.argsort(abs(costs[columns] / effect), kind="stable")
        kept = by_price[np.unique((2 * rows + (effect > 0))[by_price], return_index=True)[1]]
        return cls(columns[kept], rows[kept], rest[columns[kept]], direction[kept], effect[kept])

    def fill_in(self, given: LinearProgram, x: Reals) -> None:
        """Give each the cheapest value with which its row holds."""
        x[self.columns] = self.rest
        sums = (given.matrix @ x)[self.rows]
        bound = np.where(self.effect > 0, given.lower[self.rows], given.upper[self.rows])
        needed = np.maximum(0, (bound - sums) / self.effect)
        needed = np.where(given.is_whole[self.columns], np.ceil(needed - TOLERANCE), needed)
        x[self.columns] += self.direction * needed


@dataclass(frozen=True)
class ZeroOne:
    """`x = base + worth @ bits`, and then the slacks. A variable's bits are in falling order."""

    given: LinearProgram
    program: BinaryProgram
    start: Reals | None  # of a search; NaN where it is open
    # None if `program` is the given one. Otherwise its costs are only near the true ones, and what
    # is proved of it says nothing.
    worth: csr_array | None = None
    base: Reals | None = None
    slacks: Slacks | None = None

    @property
    def is_exact(self) -> bool:
        return self.worth is None

    @cached_property
    def encoding(self) -> Encoding:
        encoding = encode(self.program)
        if self.start is None:
            return encoding
        values = np.where(np.isnan(self.start), self.values_of(encoding.first_values), self.start)
        return replace(encoding, first_values=self.bits_of(values))

    def values_of(self, bits: Assignment) -> Reals:
        if self.worth is None or self.slacks is None:
            return bits.astype(np.float64)
        x = self.base + self.worth @ bits
        self.slacks.fill_in(self.given, x)
        return x

    def bits_of(self, x: Reals) -> Assignment:
        if self.worth is None or self.base is None:
            return (x > 0.5).astype(np.uint8)
        left, starts = (x - self.base).round(), self.worth.indptr
        bits, sizes = np.zeros(self.worth.shape[1], np.uint8), np.diff(starts)
        for place in range(sizes.max(initial=0)):
            own = np.flatnonzero(sizes > place)
            at = starts[own] + place
            bits[at] = left[own] >= self.worth.data[at]
            left[own] -= bits[at] * self.worth.data[at]
        return bits


def zero_one(given: LinearProgram, start: Reals | None) -> ZeroOne:
    """An `InputError` says why the program has no such form."""
    with suppress(InputError):
        return ZeroOne(given, as_binary(given, "the program"), start)
    least, most = given.whole_limits()
    if not ((least < np.inf) & (most > -np.inf)).all():
        raise InputError("a variable's bounds leave it no value")
    slacks = Slacks.of(given)
    span = np.maximum(0, most - least)
    span[slacks.columns] = 0
    for column in np.flatnonzero((span > 0) & (~given.is_whole | (span > _WIDEST)))[:1]:
        kind = f"has over {_WIDEST + 1:,} values" if given.is_whole[column] else "is continuous"
        raise InputError(f"the variable {given.name_of(column)} {kind}, and is no slack")
    base = least.copy()
    base[slacks.columns] = slacks.rest
    if not span.any() or not np.isfinite(base).all():
        raise InputError("it has no whole variable to search")
    worth = _worth_of_bits(span.astype(np.int64))
    matrix, fixed = (given.matrix @ worth).tocsr(), given.matrix @ base
    lower, upper = given.lower - fixed, given.upper - fixed

    reach = abs(slacks.effect) * (most - least)[slacks.columns]
    prices = abs(given.costs[slacks.columns] / slacks.effect)
    ladders = _ladders(matrix, lower, upper, slacks, reach, prices)
    raises = slacks.effect > 0
    lower[slacks.rows[raises]] -= reach[raises]
    upper[slacks.rows[~raises]] += reach[~raises]
    hard = np.arange(len(lower)), lower, upper, np.full(len(lower), np.inf)
    rows, *by_rows = map(np.concatenate, zip(hard, ladders, strict=True))
    program = BinaryProgram(given.costs @ worth, matrix[rows], *by_rows, maximize=given.maximize)
    return ZeroOne(given, program, start, worth, base, slacks)


def _worth_of_bits(spans: NDArray[np.int64]) -> csr_array:
    """[variables, bits]. Each variable's bits add up to its span, and can make any less."""

    def bits_for(span: int) -> list[int]:
        if span <= _UNARY_UP_TO:
            return [1] * span
        powers = [2**place for place in range(span.bit_length() - 1)]
        return sorted([*powers, span - sum(powers)], reverse=True)

    by_span = {span: bits_for(span) for span in np.unique(spans).tolist()}
    each = [by_span[span] for span in spans.tolist()]
    worths = np.array([worth for own in each for worth in own], np.float64)
    starts = np.append(0, np.cumsum(list(map(len, each))))
    return csr_array((worths, np.arange(len(worths)), starts), (len(spans), len(worths)))


def _ladders(
    matrix: csr_array, lower: Reals, upper: Reals, slacks: Slacks, reach: Reals, prices: Reals
) -> tuple[NDArray[np.int64], Reals, Reals, Reals]:
    """The row, the bounds and the weight of each rung. Far rungs are further apart."""
    rows, raises = slacks.rows, slacks.effect > 0
    least, most = (
        by_row(np.add, f(matrix.data, 0), matrix.indptr) for f in (np.minimum, np.maximum)
    )
    worst = np.where(raises, lower[rows] - least[rows], most[rows] - upper[rows])
    worst = np.minimum(worst, reach)
    unit = np.maximum(by_row(np.minimum, abs(matrix.data), matrix.indptr)[rows], worst / _RUNGS[-1])
    missed = np.minimum(unit[:, None] * _RUNGS, np.maximum(0, worst)[:, None])
    weights = np.diff(missed) * prices[:, None]
    slack, rung = np.nonzero(weights > 0)
    rows, raises, missed = rows[slack], raises[slack], missed[slack, rung]
    lower = np.where(raises, lower[rows] - missed, -np.inf)
    return rows, lower, np.where(raises, np.inf, upper[rows] + missed), weights[slack, rung]
