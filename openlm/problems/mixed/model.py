"""A program as HiGHS is given it, and how far HiGHS's word on it can be trusted."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from openlm.problems.mixed.excuses import Excuses
from openlm.problems.mixed.program import MixedIntegerProgram, rows_of_whole
from openlm.problems.mixed.zero_one import Slacks
from openlm.problems.programs.highs import FINE_TOTAL, LARGEST, SMALLEST, resolution
from openlm.problems.programs.linear import LinearProgram
from openlm.problems.programs.tolerance import TOLERANCE, Reals, by_row

_ROUNDS_OF_PINNING = 3
_NEARLY_WHOLE = 1e-10
_FAINTEST = 1e-5  # a cost that HiGHS is sure to tell from 0
_FURTHEST = 1e19  # a bound that it is sure to tell from none


class Model:
    """Its `linear` is minimised, has no constant, and is scaled by powers of two.

    A row of whole variables has the verifier's tolerance in its bounds, so that HiGHS misses no
    solution. Other rows have not, or their continuous variables would be pushed into the margin.
    """

    def __init__(self, program: MixedIntegerProgram, excuses: Excuses | None = None) -> None:
        self.program, self.excuses, given = program, excuses, program.linear
        matrix, is_whole = given.matrix.copy(), rows_of_whole(given)
        largest = by_row(np.maximum, abs(matrix.data), matrix.indptr)
        smallest = by_row(np.minimum, abs(matrix.data), matrix.indptr)
        self.is_sound = bool((largest * SMALLEST <= smallest * LARGEST).all())
        self._row_scales = _into(largest, np.where(is_whole, LARGEST, np.inf))
        matrix.data *= np.repeat(self._row_scales, np.diff(matrix.indptr))
        lower, upper = np.where(is_whole, program.allowed_sums, (given.lower, given.upper))

        dearest, total = abs(given.costs).max(), abs(given.costs).sum()
        cheapest = abs(given.costs[given.costs != 0]).min(initial=dearest)
        wanted = _into(min(dearest, cheapest / SMALLEST), np.inf)
        self._unit = 1 / float(min(wanted, 2.0 ** np.floor(np.log2(FINE_TOTAL / (total or 1)))))
        self._least_size = min(1.0, dearest / self._unit)
        self._has_whole_costs = (
            not (given.costs % 1).any() and not given.costs[~given.is_whole].any()
        )
        self._error = resolution(given.costs, largest.max(initial=1)) / self._unit
        least, most = given.whole_limits()
        is_faint = (given.costs != 0) & (abs(given.costs) < _FAINTEST * self._unit)
        self._error += abs(given.costs[is_faint]) @ (most - least)[is_faint] / self._unit
        scaled = abs(np.array([lower, upper]) * self._row_scales)
        self.is_sound &= not ((scaled >= _FURTHEST) & np.isfinite(scaled)).any()
        self.linear = LinearProgram(
            program.sign * given.costs / self._unit,
            matrix,
            lower * self._row_scales,
            upper * self._row_scales,
            least,
            most,
            given.is_whole,
            names=given.names,
        )

    @cached_property
    def by_column(self) -> csc_array:
        return self.linear.matrix.tocsc()

    @cached_property
    def slacks(self) -> Slacks:
        return Slacks.of(self.linear)

    @cached_property
    def is_flow(self) -> NDArray[np.bool_]:
        """[variables]: the continuous ones that are no slacks, such as flows and times."""
        is_flow = ~self.linear.is_whole & (self.linear.least < self.linear.most)
        is_flow[self.slacks.columns] = False
        return is_flow

    def with_any_solution(self) -> LinearProgram:
        """It has no cost, and every solution that the verifier would take."""
        lower, upper = (x * self._row_scales for x in self.program.allowed_sums)
        least, most = self.program.allowed_values
        is_whole = self.linear.is_whole
        least, most = np.where(is_whole, (self.linear.least, self.linear.most), (least, most))
        costs = np.zeros_like(least)
        return replace(self.linear, costs=costs, lower=lower, upper=upper, least=least, most=most)

    def part(self, free: NDArray[np.bool_], x: Reals) -> LinearProgram:
        """What is left when all but the `free` variables keep their values."""
        whole, columns = self.linear, self.by_column[:, free].tocsr()
        rows = np.flatnonzero(np.diff(columns.indptr))
        fixed = (whole.matrix @ np.where(free, 0, x))[rows]
        lower, upper = whole.lower[rows] - fixed, whole.upper[rows] - fixed
        limits = whole.least[free], whole.most[free], whole.is_whole[free]
        return LinearProgram(whole.costs[free], columns[rows], lower, upper, *limits)

    def movable(self, free: NDArray[np.bool_], x: Reals) -> NDArray[np.bool_]:
        """The `free` variables, less the whole ones that a row pins to their value in a solution.

        This is bound propagation. HiGHS's presolve does it too, but can take most of a part's time.
        """
        whole, free, sums = self.linear, free.copy(), self.linear.matrix @ x
        for _ in range(_ROUNDS_OF_PINNING):
            at = np.flatnonzero(free)
            entries = self.by_column[:, at]
            columns, rows = np.repeat(at, np.diff(entries.indptr)), entries.indices
            ways = (whole.least - x)[columns], (whole.most - x)[columns]
            falls = np.where(entries.data > 0, *ways) * entries.data
            rises = np.where(entries.data < 0, *ways) * entries.data
            # Each row's room on either side, when all free variables make way for one of them.
            above = whole.upper - sums - np.bincount(rows, falls, len(sums))
            below = sums + np.bincount(rows, rises, len(sums)) - whole.lower
            is_pinned = np.minimum(above, below)[rows] < abs(entries.data) * (1 - TOLERANCE)
            if not len(pinned := columns[is_pinned & whole.is_whole[columns]]):
                break
            free[pinned] = False
        return free

    def tidied(self, x: Reals) -> Reals:
        """Without the noise that a solver leaves in its last digits, or needless excuses."""
        is_whole = self.linear.is_whole | (abs(x - x.round()) < _NEARLY_WHOLE * abs(x.round()))
        x = np.where(is_whole, x.round(), x * (abs(x) > _NEARLY_WHOLE**1.3))
        x = x.clip(self.linear.least, self.linear.most) + 0.0
        return x if self.excuses is None else self.excuses.completed(x)

    def leans_on_tolerance(self, x: Reals) -> bool:
        sums = self.linear.matrix @ x
        excess = np.maximum(self.linear.lower - sums, sums - self.linear.upper)
        return bool((excess > TOLERANCE / 20).any())

    def cost(self, x: Reals) -> float:
        return float(self.linear.costs @ x)

    def safe_bound(self, claimed: float) -> float:
        """From HiGHS's, which is in floating point. -inf is none."""
        if not self.is_sound or not math.isfinite(bound := claimed - self._error):
            return -math.inf
        if not self._has_whole_costs:
            return bound
        noise = min(0.25, TOLERANCE * max(1, abs(bound * self._unit)))
        return math.ceil(bound * self._unit - noise) / self._unit

    def margin(self, cost: float) -> float:
        """A solution of this cost is optimal if a bound is so near, whatever the constant."""
        size = min(abs(cost), abs(self.as_given(cost)) / self._unit)
        return 0.0 if self._has_whole_costs else TOLERANCE * max(size, self._least_size)

    def as_given(self, cost: float) -> float:
        return float(self.program.sign * cost * self._unit + self.program.linear.constant)


def _into(size: Reals | float, most: Reals | float) -> Reals:
    """The power of two that brings each `size` between 1 and `most`, and leaves 0 alone."""
    size = np.where(size, size, 1.0)
    with np.errstate(divide="ignore"):
        down = np.minimum(0, np.floor(np.log2(np.where(most, most, np.inf) / size)))
    return 2.0 ** np.where(size < 1, -np.floor(np.log2(size)).clip(-200), down)
