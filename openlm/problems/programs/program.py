"""A binary program as it was given, and the verifier of its answers."""

import decimal
import math
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, issparse

from openlm.core.budget import Cost
from openlm.core.errors import InputError
from openlm.problems.programs.tolerance import allowed_sums

Numbers = NDArray  # of int64 if all are whole, and else of float64

MOST_IN_ROW = 2**53  # below it, a float64 holds every whole number, so a row's sum is exact
MOST_COST = 2**63 - 1
MOST_COEFFICIENTS = 500_000_000
MOST_DECIMALS = 15
EXACT = decimal.Context(prec=1000)  # enough for any sum of float64 values


class BinaryProgram:
    """Variables of 0 or 1, a linear cost, and rows `lower <= matrix @ x <= upper`.

    A row of whole numbers must hold exactly, and one with fractions within a millionth of its
    bound. Costs are exact: a float stands for the decimal that Python prints for it.

    Args:
        costs: [variables], the cost of setting each to 1.
        matrix: [rows, variables], dense or sparse.
        lower: One bound or one for each row. -inf is none.
        upper: The same, and inf is none.
        weights: [rows], what it costs to violate each. A row whose weight is inf or masked is hard,
            as all are by default.
        constant: It is added to the cost.
        maximize: If true, a higher cost is better, and a violated row's weight is subtracted.
        names: [variables], which come back with an answer.
        cost_limit: A solution must be better than this, as for the top cost of a .wbo file.
    """

    start: NDArray[np.float64] | None = None  # from `predict`; NaN where it is open
    max_changes: int | None = None  # from that start. The last row counts them

    def __init__(
        self,
        costs: ArrayLike,
        matrix: object,
        lower: ArrayLike = -math.inf,
        upper: ArrayLike = math.inf,
        weights: ArrayLike | None = None,
        *,
        constant: float = 0,
        maximize: bool = False,
        names: Sequence[str] | None = None,
        cost_limit: int | None = None,
    ) -> None:
        self.costs = as_numbers("costs", costs)
        if self.costs.ndim != 1:
            raise InputError(f"costs must be one number for each variable, not {self.costs.shape}")
        self.matrix = as_sparse(matrix, len(self.costs))
        self.lower = as_bounds("lower", lower, self.rows)
        self.upper = as_bounds("upper", upper, self.rows)
        self.is_soft, self.weights = _weights(weights, self.rows)
        self.constant = exact_sum(as_numbers("constant", [constant]))
        self.maximize = maximize
        self.names = None if names is None else list(map(str, names))
        self.cost_limit = cost_limit
        if self.names is not None and len(self.names) != self.variables:
            raise InputError(f"there are {len(self.names)} names for {self.variables} variables")
        for row in np.flatnonzero(abs(self.matrix).sum(1) >= MOST_IN_ROW)[:1]:
            raise InputError(
                f"the coefficients of row {row + 1} add up to more than 15 digits, which would "
                "overflow: scale them down"
            )
        terms = (x for x in (self.costs, self.weights) if x.dtype == np.int64)
        if sum(int(exact_sum(abs(x))) for x in terms) > MOST_COST:
            raise InputError("the costs and weights add up to 2^63 or more, which would overflow")

    @property
    def variables(self) -> int:
        """The number of variables."""
        return len(self.costs)

    @property
    def rows(self) -> int:
        """The number of rows."""
        return int(self.matrix.shape[0])

    @property
    def size(self) -> int:
        """The variables, rows and coefficients together."""
        return int(1 + self.variables + self.rows + self.matrix.nnz)

    def violated(self, values: ArrayLike) -> NDArray[np.bool_]:
        """[rows]: those that the variables' `values` violate."""
        sums = self.matrix @ (np.asarray(values) != 0).astype(np.float64)
        least, most = self.allowed_sums
        return (sums < least) | (sums > most)

    @cached_property
    def allowed_sums(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The least and the most of each row: its bounds, with any tolerance."""
        return allowed_sums(self.matrix, self.lower, self.upper)

    def cost(self, values: ArrayLike) -> Cost | None:
        """The exact cost of the variables' `values`, or None if they are no solution."""
        chosen = np.asarray(values)
        if chosen.shape != self.costs.shape or not ((chosen == 0) | (chosen == 1)).all():
            raise InputError(f"an answer must be {self.variables} values of 0 or 1")
        violated = self.violated(chosen)
        if (violated & ~self.is_soft).any():
            return None
        with decimal.localcontext(EXACT):
            penalty = self.sign * exact_sum(self.weights[violated])
            cost = self.constant + exact_sum(self.costs[chosen == 1]) + penalty
        is_allowed = self.cost_limit is None or self.sign * cost < self.sign * self.cost_limit
        return cost if is_allowed else None

    def valid_start(self) -> NDArray[np.uint8] | None:
        """The values that it is to be solved from, with 0 for open ones, if they are a solution."""
        values = None if self.start is None else (self.start == 1).astype(np.uint8)
        return None if values is None or self.cost(values) is None else values

    @property
    def sign(self) -> int:
        """What a cost is multiplied by, so that lower is better."""
        return -1 if self.maximize else 1


def exact_sum(numbers: Numbers) -> Cost:
    """A float counts as the decimal that Python prints for it."""
    if numbers.dtype == np.int64:  # in two halves, neither of which can overflow
        return (int((numbers >> 32).sum()) << 32) + int((numbers & 2**32 - 1).sum())
    distinct, counts = (x.tolist() for x in np.unique(numbers, return_counts=True))
    with decimal.localcontext(EXACT):
        return sum(Decimal(repr(x)) * count for x, count in zip(distinct, counts, strict=True))


def _array(what: str, given: object) -> NDArray:
    try:
        array = np.asarray(given)
    except ValueError as error:
        raise InputError(f"{what} must be an array of numbers: {error}") from None
    if array.dtype == object and all(isinstance(x, int) for x in array.flat):
        raise InputError(f"{what} has a number of 2^63 or more, which would overflow")
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} must be an array of numbers, not of {array.dtype}")
    # A float32 too stands for the decimal that it prints as.
    is_short_float = array.dtype.kind == "f" and array.itemsize < 8
    return array.astype(str).astype(np.float64) if is_short_float else array


def as_numbers(what: str, given: ArrayLike) -> Numbers:
    array = _array(what, given)
    if not np.isfinite(array).all():
        raise InputError(f"{what} must be finite")
    if max(-int(array.min(initial=0)), int(array.max(initial=0))) > MOST_COST:
        raise InputError(f"{what} has a number of 2^63 or more, which would overflow")
    return array.astype(np.int64 if (array % 1 == 0).all() else np.float64)


def as_sparse(given: object, variables: int) -> csr_array:
    if issparse(given):
        matrix = csr_array(given, copy=True)
        matrix.data = _array("the matrix", matrix.data).astype(np.float64, copy=False)
    else:
        dense = _array("the matrix", given).astype(np.float64)
        dense = dense.reshape(0, variables) if dense.shape == (0,) else np.atleast_2d(dense)
        if dense.ndim > 2:
            raise InputError(f"the matrix must have rows and columns, not the shape {dense.shape}")
        matrix = csr_array(dense)
    if matrix.ndim != 2 or matrix.shape[1] != variables:
        raise InputError(f"the matrix is {matrix.shape}, but there are {variables} costs")
    if not np.isfinite(matrix.data).all():
        raise InputError("the matrix must be finite")
    if matrix.nnz > MOST_COEFFICIENTS:
        raise InputError(f"the matrix has more than {MOST_COEFFICIENTS:,} coefficients")
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def as_bounds(what: str, given: ArrayLike, rows: int, of: str = "rows") -> NDArray[np.float64]:
    bounds = _array(what, given).astype(np.float64)
    if bounds.shape not in ((), (1,), (rows,)) or np.isnan(bounds).any():
        raise InputError(f"{what} must be one number, or one for each of the {rows} {of}")
    return np.broadcast_to(bounds, rows).copy()


def _weights(given: ArrayLike | None, rows: int) -> tuple[NDArray[np.bool_], Numbers]:
    """Which rows are soft, and the weights, with 0 for a hard row."""
    if given is None:
        return np.zeros(rows, bool), np.zeros(rows, np.int64)
    weights = _array("weights", given)
    is_soft = ~np.ma.getmaskarray(np.ma.asarray(given)) & (weights != math.inf)
    if weights.shape != (rows,) or not (weights[is_soft] >= 0).all():
        raise InputError(f"weights must be {rows} numbers of at least 0, with inf for a hard row")
    return is_soft, as_numbers("weights", np.where(is_soft, weights, 0))


def decimal_places(numbers: NDArray[np.float64]) -> NDArray[np.int8]:
    """Those that each number needs. For more than a float64 can be scaled by, it is one more."""
    places = np.zeros(len(numbers), np.int8)
    left = np.flatnonzero(numbers != np.round(numbers))
    for count in range(1, MOST_DECIMALS + 2):
        places[left] = count
        left = left[np.round(numbers[left] * 10.0**count) / 10.0**count != numbers[left]]
    return places
