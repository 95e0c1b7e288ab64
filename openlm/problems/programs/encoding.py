"""From a binary program as it was given to the `Encoding` that the search reads."""

from decimal import Decimal

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from openlm.core.budget import Cost
from openlm.core.errors import InputError
from openlm.kernels.programs.rows import CLAUSE, COUNTING, ON_DEMAND, Encoding, Rows
from openlm.problems.programs.program import (
    MOST_COST,
    MOST_DECIMALS,
    BinaryProgram,
    decimal_places,
)
from openlm.problems.programs.tolerance import TOLERANCE, by_row

_LONGEST_COUNTING = 200


def encode(program: BinaryProgram) -> Encoding:
    costs, weights, unit, cost_error = _whole_costs(program)
    matrix, bounds, soft_weights = _as_lower_bounds(program, costs, weights)
    sizes = np.diff(matrix.indptr)
    bounds -= by_row(np.add, np.minimum(matrix.data, 0), matrix.indptr)
    is_hopeless = bounds > by_row(np.add, abs(matrix.data), matrix.indptr)
    unavoidable = sum(soft_weights[is_hopeless].tolist()) + sum(costs[costs < 0].tolist())
    least_cost = program.constant + program.sign * unavoidable * unit

    # A coefficient above the bound does no more than the bound would, and a common factor nothing.
    coefficients = np.minimum(abs(matrix.data), np.repeat(np.maximum(bounds, 1), sizes))
    factors = np.maximum(1, by_row(np.gcd, coefficients, matrix.indptr))
    coefficients //= np.repeat(factors, sizes)
    bounds = -(-bounds // factors)
    totals = by_row(np.add, coefficients, matrix.indptr)
    matrix.data = np.copysign(coefficients, matrix.data).astype(np.int64)
    del coefficients
    kinds = np.where((totals == sizes) & (sizes <= _LONGEST_COUNTING), COUNTING, ON_DEMAND)
    kinds[bounds == 1] = CLAUSE

    kept = np.flatnonzero((bounds > 0) & ~is_hopeless)
    kept = kept[np.argsort(kinds[kept] != ON_DEMAND, kind="stable")]
    matrix = matrix[kept]
    by_variable = matrix.tocsc()
    is_on_demand = by_variable.indices < (kinds[kept] == ON_DEMAND).sum()
    on_demand = by_row(np.add, is_on_demand.astype(np.int32), by_variable.indptr)
    rows = Rows(
        starts=matrix.indptr.astype(np.uint32),
        literals=2 * matrix.indices.astype(np.uint32) + (matrix.data > 0),
        kinds=kinds[kept],
        soft_weights=soft_weights[kept],
        slack_at_zero=-by_row(np.add, np.minimum(matrix.data, 0), matrix.indptr) - bounds[kept],
        per_coefficient=sizes[kept] / totals[kept],
        occurrence_starts=by_variable.indptr.astype(np.uint32),
        on_demand_ends=(by_variable.indptr[:-1] + on_demand).astype(np.uint32),
        occurrences=by_variable.indices.astype(np.uint32),
        effects=by_variable.data,
    )
    del matrix
    rows = rows._replace(literals=_cheapest_first(rows))
    limit = MOST_COST
    if program.cost_limit is not None:
        room = Decimal(program.sign * (program.cost_limit - least_cost)) / unit
        limit = min(limit, int(room.to_integral_value("ROUND_CEILING")))
    is_refuted = bool((is_hopeless & (soft_weights == 0)).any()) or limit <= 0
    first_values = (costs < 0).astype(np.uint8)
    if program.start is not None:
        first_values = np.where(np.isnan(program.start), first_values, program.start == 1)
    return Encoding(
        rows, first_values, is_refuted, limit, least_cost, program.sign * unit, cost_error
    )


def _cheapest_first(rows: Rows) -> NDArray[np.uint32]:
    """The literals, with those of each hard clause in order of their price per row they are in.

    A literal's price is what the soft rows of one literal charge for it, beside its opposite.
    """
    sizes = np.diff(rows.starts)
    degrees = np.diff(rows.occurrence_starts)
    count = 2 * len(degrees)
    alone = np.flatnonzero(sizes == 1)
    wanted = np.bincount(rows.literals[rows.starts[alone]], rows.soft_weights[alone], count)
    prices = (wanted[np.arange(count) ^ 1] - wanted) / np.maximum(degrees, 1).repeat(2)
    ranks = prices.argsort(kind="stable").argsort().astype(np.uint32)
    is_hard_clause = (rows.kinds == CLAUSE) & (rows.soft_weights == 0)
    keys = np.where(is_hard_clause.repeat(sizes), ranks[rows.literals], rows.literals)
    by_key = csr_array((rows.literals, keys, rows.starts), (len(sizes), count))
    return by_key.sorted_indices().data


def _whole_costs(
    program: BinaryProgram,
) -> tuple[NDArray[np.int64], NDArray[np.int64], Cost, float]:
    """The costs, to be minimised, and the weights as whole multiples of the third result.

    The fourth is `Encoding.cost_error`.
    """
    numbers = np.concatenate([program.sign * program.costs, program.weights])
    unit: Cost = 1
    error = 0.0
    if numbers.dtype != np.int64:
        fitting = int(np.floor(np.log10(2.0**50 / abs(numbers).sum())))
        needed = int(decimal_places(numbers).max())
        places = min(needed, fitting, MOST_DECIMALS)
        error = 0.0 if places == needed else np.count_nonzero(numbers) * 10.0**-places
        # Rounding leaves no cost at 0, so that a penalty of 0 is still a proof.
        magnitudes = np.maximum(np.round(abs(numbers) * 10.0**places), numbers != 0)
        numbers = np.copysign(magnitudes, numbers).astype(np.int64)
        unit = Decimal(10) ** -places
    return numbers[: program.variables], numbers[program.variables :], unit, error


def whole_rows(program: BinaryProgram) -> tuple[csr_array, NDArray[np.int64], NDArray[np.int64]]:
    """The matrix and its bounds in int64, with all the program's solutions. No bound is infinite.

    A row with more digits than 50 bits hold is rounded, and its bounds give way by as much.
    """
    matrix = program.matrix.copy()
    starts, sizes = matrix.indptr, np.diff(matrix.indptr)
    needed = by_row(np.maximum, decimal_places(matrix.data), starts).astype(np.int64)
    totals = by_row(np.add, abs(matrix.data), starts)
    fitting = np.floor(np.log10(2.0**50 / np.maximum(totals, 1e-280)))
    is_rounded = (needed > 0) & (needed > np.minimum(fitting, MOST_DECIMALS))
    scales = 10.0 ** np.where(is_rounded, fitting, needed)
    give = is_rounded * sizes
    least, most = program.allowed_sums
    # A hard row that gives way is judged again by the verifier, but a soft one would be underpaid.
    margins = np.minimum(abs(np.nan_to_num(least)), abs(np.nan_to_num(most))).clip(min=1)
    for row in np.flatnonzero(program.is_soft & (give / scales > TOLERANCE * margins / 1000))[:1]:
        raise InputError(f"the soft row {row + 1} has too many digits: round its coefficients")
    matrix.data = np.round(matrix.data * np.repeat(scales, sizes)).astype(np.int64)
    matrix.eliminate_zeros()
    beyond = by_row(np.add, abs(matrix.data), matrix.indptr) + 1.0 + give

    def rounded_up(bounds: NDArray[np.float64]) -> NDArray[np.int64]:
        nearest = np.round(np.clip(bounds, -beyond / scales, beyond / scales) * scales)
        return (nearest + (nearest / scales < bounds)).astype(np.int64) - give

    return matrix, rounded_up(least), -rounded_up(-most)


def _as_lower_bounds(
    program: BinaryProgram, costs: NDArray[np.int64], weights: NDArray[np.int64]
) -> tuple[csr_array, NDArray[np.int64], NDArray[np.int64]]:
    """Rows `matrix @ x >= bounds` with signed coefficients, and their weights."""
    matrix, lower, upper = whole_rows(program)
    counts = ~program.is_soft | (weights > 0)
    # Of bounds that cross, one that is out of reach is kept, so that the weight is paid only once.
    cross = lower > upper
    lower[cross] = 2**60
    below = np.flatnonzero(counts & (cross | (program.lower > -np.inf)))
    above = np.flatnonzero(counts & ~cross & (program.upper < np.inf))
    costly = np.flatnonzero(costs)
    cheaper_values = csr_array(
        (-np.sign(costs[costly]), costly, np.arange(len(costly) + 1)),
        (len(costly), program.variables),
    )
    return (
        vstack([matrix[below], -matrix[above], cheaper_values], "csr"),
        np.concatenate([lower[below], -upper[above], costs[costly] < 0]),
        np.concatenate([weights[below], weights[above], abs(costs[costly])]),
    )
