"""A program without soft rows, in whole numbers, for CP-SAT."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from openlm.kernels.programs.rows import Encoding
from openlm.problems.programs.program import MOST_COST

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class LinearModel:
    """Minimise `costs @ x` where `matrix @ x >= lower`. The program's variables come first."""

    costs: NDArray[np.int64]
    matrix: "csr_array"
    lower: NDArray[np.int64]


def linear_model(encoding: Encoding) -> LinearModel:
    """A soft row of one literal is a cost. Any other gets a variable that excuses it, at a cost."""
    from scipy.sparse import csc_array, csr_array, hstack, vstack  # it is slow to import

    rows = encoding.rows
    shape = len(rows.kinds), len(encoding.first_values)
    matrix = csc_array((rows.effects, rows.occurrences, rows.occurrence_starts), shape).tocsr()
    is_cost = (rows.soft_weights > 0) & (np.diff(matrix.indptr) == 1)
    costs = -(rows.soft_weights[is_cost] @ matrix[is_cost])
    penalty_at_zero = int(rows.soft_weights[is_cost & (rows.slack_at_zero < 0)].sum())

    matrix, lower, weights = (x[~is_cost] for x in (matrix, -rows.slack_at_zero, rows.soft_weights))
    soft = np.flatnonzero(weights)
    shortfall = lower - matrix.minimum(0).sum(1)
    excuses = csr_array((shortfall[soft], (soft, np.arange(len(soft)))), (len(lower), len(soft)))
    matrix = hstack([matrix, excuses], "csr")
    costs = np.append(costs, weights[soft]).astype(np.int64)
    if encoding.penalty_limit < MOST_COST:
        matrix = vstack([matrix, csr_array(-costs[None])], "csr")
        lower = np.append(lower, penalty_at_zero + 1 - encoding.penalty_limit)
    return LinearModel(costs, matrix, lower)
