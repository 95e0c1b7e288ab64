"""A mixed-integer program as it was given, and the verifier of its answers."""

import decimal
import math
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from openlm.core.budget import Cost
from openlm.core.errors import InputError
from openlm.problems.programs.linear import LinearProgram, infinite_if_huge
from openlm.problems.programs.program import (
    EXACT,
    MOST_IN_ROW,
    as_bounds,
    as_numbers,
    as_sparse,
)
from openlm.problems.programs.tolerance import TOLERANCE, Reals, allowed_sums, by_row, margin_of


class MixedIntegerProgram:
    """Whole and continuous variables, a linear cost, and rows `lower <= matrix @ x <= upper`.

    The arguments mean what those of `scipy.optimize.milp` do. A row of whole numbers and whole
    variables must hold exactly, and any other within a millionth of its bound.

    Args:
        costs: [variables], the cost of a unit of each.
        matrix: [rows, variables], dense or sparse.
        lower: One bound or one for each row. -inf is none.
        upper: The same, and inf is none.
        integrality: 1 for a whole variable and 0 for a continuous one; one number, or one for each.
        bounds: The least and the most of the variables, each as one number or one for each.
            SciPy's `Bounds` will also do.
        constant: It is added to the cost.
        maximize: If true, a higher cost is better.
        names: [variables], which come back with an answer. Subscripts, as in x_3_17, help the
            search to find parts that belong together.
        row_names: [rows], which name those that clash if there is no solution.
    """

    def __init__(
        self,
        costs: ArrayLike,
        matrix: object,
        lower: ArrayLike = -math.inf,
        upper: ArrayLike = math.inf,
        *,
        integrality: ArrayLike = 0,
        bounds: object = (0, math.inf),
        constant: float = 0,
        maximize: bool = False,
        names: Sequence[str] | None = None,
        row_names: Sequence[str] | None = None,
    ) -> None:
        costs = _as_reals("costs", costs)
        if costs.ndim != 1 or not len(costs):
            raise InputError(f"costs must be one number for each variable, not {costs.shape}")
        sparse = as_sparse(matrix, len(costs))
        rows, count = sparse.shape
        kinds = as_bounds("integrality", integrality, count, "variables")
        if not np.isin(kinds, (0, 1)).all():
            raise InputError("integrality must be 0 or 1: semi-continuous variables are not linear")
        self.linear = LinearProgram(
            costs,
            sparse,
            infinite_if_huge(as_bounds("lower", lower, rows)),
            infinite_if_huge(as_bounds("upper", upper, rows)),
            *_limits_of_variables(bounds, count),
            kinds == 1,
            float(_as_reals("constant", [constant])[0]),
            maximize,
            _as_names("names", names, count),
            _as_names("row_names", row_names, rows),
        )
        for name, times in Counter(self.names or ()).most_common(1):
            if times > 1:
                raise InputError(f"there are {times} variables called {name}")

    @classmethod
    def _of(cls, linear: LinearProgram) -> Self:
        """For arrays that are known to be in order."""
        program = cls.__new__(cls)
        program.linear = linear
        return program

    @property
    def variables(self) -> int:
        """The number of variables."""
        return len(self.linear.costs)

    @property
    def size(self) -> int:
        """The variables, rows and coefficients together."""
        return int(1 + self.variables + len(self.linear.lower) + self.linear.matrix.nnz)

    @property
    def names(self) -> list[str] | None:
        """Those of the variables, if they have any."""
        return self.linear.names

    @property
    def sign(self) -> int:
        """What a cost is multiplied by, so that lower is better."""
        return -1 if self.linear.maximize else 1

    @cached_property
    def allowed_sums(self) -> tuple[Reals, Reals]:
        """The least and the most of each row: its bounds, with any tolerance."""
        given = self.linear
        return allowed_sums(given.matrix, given.lower, given.upper, ~rows_of_whole(given))

    @cached_property
    def allowed_values(self) -> tuple[Reals, Reals]:
        """The least and the most of each variable: its bounds, with the tolerance."""
        least, most = self.linear.least, self.linear.most
        return least - margin_of(least, 1.0), most + margin_of(most, 1.0)

    @cached_property
    def _largest_row(self) -> float:
        matrix = self.linear.matrix
        return float(by_row(np.add, abs(matrix.data), matrix.indptr).max(initial=0))

    def fault(self, values: ArrayLike) -> str | None:
        """Why the variables' `values` are no solution, or None if they are one.

        Whole variables are rounded before the rows are judged, so that a large coefficient cannot
        make something of a variable that is nearly 0.
        """
        given, x = self.linear, self._checked(values)
        for at in np.flatnonzero(given.is_whole & (abs(x - x.round()) > TOLERANCE))[:1]:
            return f"{given.name_of(at)} is {x[at]:.10g}, and must be whole"
        x = np.where(given.is_whole, x.round(), x)
        least, most = self.allowed_values
        for at in np.flatnonzero((x < least) | (x > most))[:1]:
            return _outside(given.name_of(at), x[at], given.least[at], given.most[at])
        if abs(x).max() * self._largest_row >= MOST_IN_ROW:
            for at in np.flatnonzero(abs(given.matrix) @ abs(x) >= MOST_IN_ROW)[:1]:
                return f"the terms of {given.name_of_row(at)} have too many digits to be added"
        sums, (least, most) = given.matrix @ x, self.allowed_sums
        for at in np.flatnonzero((sums < least) | (sums > most))[:1]:
            return _outside(given.name_of_row(at), sums[at], given.lower[at], given.upper[at])
        return None

    def cost(self, values: ArrayLike) -> Cost | None:
        """The exact cost of the variables' `values`, or None if they are no solution.

        A float stands for the decimal that Python prints for it.
        """
        if self.fault(values) is not None:
            return None
        given, x = self.linear, self._checked(values)
        x = np.where(given.is_whole, x.round(), x)
        counted = (x != 0) & (given.costs != 0)
        costs, x = np.append(given.costs[counted], given.constant), np.append(x[counted], 1)
        pairs = zip(costs.tolist(), x.tolist(), strict=True)
        if not (costs % 1).any() and not (x % 1).any():
            return sum(int(cost) * int(value) for cost, value in pairs)
        with decimal.localcontext(EXACT):
            return sum(Decimal(repr(cost)) * Decimal(repr(value)) for cost, value in pairs)

    def _checked(self, values: ArrayLike) -> Reals:
        x = np.asarray(values, np.float64)
        if x.shape != (self.variables,) or not np.isfinite(x).all():
            raise InputError(f"an answer must be {self.variables:,} finite values")
        return x


def checked_already(linear: LinearProgram) -> MixedIntegerProgram:
    return MixedIntegerProgram._of(linear)


def rows_of_whole(program: LinearProgram) -> NDArray[np.bool_]:
    """[rows]: those that have no continuous variable, apart from any that is fixed at a whole."""
    is_whole = program.is_whole | (
        (program.least == program.most) & (program.most.round() == program.most)
    )
    matrix = program.matrix
    return ~by_row(np.logical_or, ~is_whole[matrix.indices], matrix.indptr)


def _outside(name: str, value: float, least: float, most: float) -> str:
    side = f"at least {least:.15g}" if value < least else f"at most {most:.15g}"
    return f"{name} is {value:.15g}, and must be {side}"


def _as_reals(what: str, given: ArrayLike) -> Reals:
    reals = as_numbers(what, given).astype(np.float64)
    if (abs(reals) >= MOST_IN_ROW).any():
        raise InputError(f"{what} has a number of 2^53 or more, which would be rounded")
    return reals


def _limits_of_variables(bounds: object, count: int) -> tuple[Reals, Reals]:
    pair = (bounds.lb, bounds.ub) if hasattr(bounds, "lb") and hasattr(bounds, "ub") else bounds
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError("bounds must be a pair: the least of the variables, and their most")
    if count == 2 and isinstance(pair, list) and all(isinstance(x, tuple) for x in pair):
        raise InputError(
            "bounds may be a pair for each variable, or (least, most): give it as the latter"
        )
    least, most = (infinite_if_huge(as_bounds("a bound", x, count, "variables")) for x in pair)
    return least, most


def _as_names(what: str, given: Sequence[str] | None, count: int) -> list[str] | None:
    if given is not None and len(given) != count:
        raise InputError(f"there must be {count:,} {what}, not {len(given):,}")
    return None if given is None else list(map(str, given))
