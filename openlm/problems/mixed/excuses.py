"""A binary program as a mixed-integer one, in which a variable excuses each soft row, at a cost."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import block_array, csr_array, vstack

from openlm.problems.programs.encoding import whole_rows
from openlm.problems.programs.linear import LinearProgram
from openlm.problems.programs.program import MOST_IN_ROW, BinaryProgram, decimal_places
from openlm.problems.programs.tolerance import Reals, by_row


class Excuses:
    """In `linear` the program's variables come first, and so do its `hard` rows.

    A soft row of one variable is only a cost. One with two bounds has an excuse for each.
    """

    def __init__(self, given: BinaryProgram) -> None:
        self.given, self.hard = given, np.flatnonzero(~given.is_soft)
        matrix, bounds, weights, unavoidable = _soft_sides(given)
        is_cost = np.diff(matrix.indptr) == 1
        units, prices = matrix[is_cost].sign(), weights[is_cost]
        costs = np.append(
            given.costs - given.sign * (prices @ units), given.sign * weights[~is_cost]
        )
        constant = float(given.constant) + given.sign * (unavoidable + prices @ (units.data > 0))

        self._matrix, self._bounds = matrix, bounds = matrix[~is_cost], bounds[~is_cost]
        self.count = len(bounds)  # of the excuses
        shortfalls, each = bounds - _least_sums(matrix), np.arange(len(bounds))
        excusing = csr_array((shortfalls, (each, each)), (len(each), len(each)))
        rows = [block_array([[given.matrix[self.hard], None], [matrix, excusing]], format="csr")]
        lower = np.append(given.lower[self.hard], bounds)
        upper = np.append(given.upper[self.hard], np.full(len(bounds), np.inf))
        if given.cost_limit is not None:
            rows.append(csr_array(given.sign * costs[None]))
            # A cost below the limit is so by at least one unit of the last decimal place.
            terms = given.costs, given.weights, [float(given.constant), given.cost_limit]
            unit = 10.0 ** -int(decimal_places(np.concatenate(terms)).max())
            lower = np.append(lower, -np.inf)
            upper = np.append(upper, given.sign * (given.cost_limit - constant) - unit / 2)
        ones, matrix = np.ones(len(costs)), vstack(rows, "csr")
        self.linear = LinearProgram(
            costs, matrix, lower, upper, 0 * ones, ones, ones > 0, constant, given.maximize
        )

    def completed(self, x: NDArray) -> Reals:
        """The values of the program's variables in `x`, and just the excuses that they need."""
        own = x[: self.given.variables]
        return np.append(own, self._matrix @ own < self._bounds).astype(np.float64)


def fits_in_floats(program: BinaryProgram) -> bool:
    """Whether they hold each of its costs, and each row with its excuse, to the last unit."""
    parts = program.costs, program.weights, np.array([float(program.constant)])
    total = sum(abs(part.astype(np.float64)).sum() for part in parts)
    sums = by_row(np.add, abs(program.matrix.data), program.matrix.indptr)
    return bool(total < MOST_IN_ROW and 2 * sums.max(initial=0) < MOST_IN_ROW)


def _soft_sides(given: BinaryProgram) -> tuple[csr_array, Reals, Reals, float]:
    """Rows `matrix @ x >= bounds` that may hold or not, their weights, and what the rest cost."""
    if not len(soft := np.flatnonzero(given.weights)):
        return csr_array((0, given.variables)), np.zeros(0), np.zeros(0), 0.0
    matrix, lower, upper = (x[soft].astype(np.float64) for x in whole_rows(given))
    weights = given.weights[soft].astype(np.float64)
    is_hopeless = np.maximum(lower, _least_sums(matrix)) > np.minimum(upper, -_least_sums(-matrix))
    matrix, bounds = vstack([matrix, -matrix], "csr"), np.append(lower, -upper)
    kept = np.flatnonzero((bounds > _least_sums(matrix)) & ~np.tile(is_hopeless, 2))
    return matrix[kept], bounds[kept], np.tile(weights, 2)[kept], float(weights @ is_hopeless)


def _least_sums(matrix: csr_array) -> Reals:
    return by_row(np.add, np.minimum(matrix.data, 0), matrix.indptr)
