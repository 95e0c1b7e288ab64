"""A binary program in the one form that the search knows.

Literal 2v + x says that variable v has the value x. A row says that the coefficients of its
literals that hold, all whole and positive, add up to at least its bound. An equality is two such
rows. A variable's cost is a soft row of one literal, so the *penalty*, the total weight of the
violated soft rows, is the cost less a constant.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from openlm.core.budget import Cost

Assignment = NDArray[np.uint8]  # [variables], each 0 or 1
_NO_SOLUTION = -50  # below the score of any solution

# What a move would do to a row is kept up to date for a clause, and for a short row whose
# coefficients are all 1. For any other it is cheaper to work it out for the few moves on offer.
ON_DEMAND, COUNTING, CLAUSE = range(3)


class Rows(NamedTuple):
    """The arrays that a search reads. The rows of kind `ON_DEMAND` come first."""

    starts: NDArray[np.uint32]  # [rows + 1]: where each row's literals begin
    literals: NDArray[np.uint32]  # a hard clause has its cheapest first
    kinds: NDArray[np.int64]
    soft_weights: NDArray[np.int64]  # 0 for a hard row
    slack_at_zero: NDArray[np.int64]  # the row's sum less its bound, when all variables are 0
    per_coefficient: NDArray[np.float64]  # 1 / the row's mean coefficient
    occurrence_starts: NDArray[np.uint32]  # [variables + 1]
    on_demand_ends: NDArray[np.uint32]  # [variables]: where its rows of that kind end
    occurrences: NDArray[np.uint32]  # each variable's rows
    effects: NDArray[np.int64]  # what each of those gains in slack when the variable becomes 1


@dataclass(frozen=True)
class Encoding:
    rows: Rows
    first_values: Assignment  # each variable's cheaper value
    is_refuted: bool  # whether a hard row, or the cost limit, is out of reach by itself
    penalty_limit: int  # a solution's penalty must be below it
    least_cost: Cost  # at a penalty of 0
    cost_of_penalty: Cost  # for each unit; negative if the cost is maximised
    cost_error: float  # the most that rounding has changed a cost, if 50 bits did not hold them

    @property
    def hard_rows(self) -> int:
        return int((self.rows.soft_weights == 0).sum())

    @property
    def mean_soft_weight(self) -> float:
        weights = self.rows.soft_weights
        return float(weights[weights > 0].mean()) if weights.any() else 1.0

    def cost_at(self, penalty: int) -> Cost:
        return self.least_cost + penalty * self.cost_of_penalty


@dataclass(frozen=True)
class ProgramAnswer:
    """What one try came to. A solver returns a list of these, with one for each row."""

    values: NDArray | None  # of its best solution
    steps: int = 0
    is_proved: bool = False  # that the solution is optimal, or without one, that there is none
    # The seconds of this try after which it had each better cost, as the solver reports it.
    improvements: list[tuple[float, Cost]] = field(default_factory=list)
    notes: Mapping[str, object] = field(default_factory=dict)  # more fields for its line


def score_of(penalty: float | None, violated_rows: int) -> float:
    """Any solution is better than none. Without one, fewer violated rows are better."""
    return _NO_SOLUTION - math.log1p(violated_rows) if penalty is None else -math.log1p(penalty)
