"""A mixed-integer linear program as arrays, and collecting one from a file."""

import math
from array import array
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from openlm.problems.programs.tolerance import TOLERANCE, Reals

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_INFINITE = 1e20  # as a bound, by the custom of MIP solvers
_EXACT = 2**53  # below it, a float holds every whole number


@dataclass(frozen=True)
class LinearProgram:
    """The cost is `costs @ x + constant`. `lower <= matrix @ x <= upper`, `least <= x <= most`."""

    costs: Reals
    matrix: "csr_array"
    lower: Reals
    upper: Reals
    least: Reals
    most: Reals
    is_whole: NDArray[np.bool_]
    constant: float = 0
    maximize: bool = False
    names: list[str] | None = None
    row_names: list[str] | None = None

    def name_of(self, variable: int) -> str:
        return self.names[variable] if self.names else f"x[{variable}]"

    def name_of_row(self, row: int) -> str:
        return self.row_names[row] if self.row_names else f"row[{row}]"

    def whole_limits(self) -> tuple[Reals, Reals]:
        """`least` and `most`, which for a whole variable are whole."""
        least = np.where(self.is_whole, np.ceil(self.least - TOLERANCE), self.least)
        return least + 0.0, np.where(self.is_whole, np.floor(self.most + TOLERANCE), self.most)


def infinite_if_huge(bounds: Reals) -> Reals:
    return np.where(abs(bounds) < _INFINITE, bounds, np.copysign(math.inf, bounds))


class Numbering(dict[str, int]):
    """Numbers names as they first appear."""

    def __missing__(self, name: str) -> int:
        self[name] = len(self)
        return self[name]


class Builder:
    """A variable lies between 0 and infinity, unless `least` or `most` says otherwise."""

    def __init__(self) -> None:
        self.variables = Numbering()
        self.least: dict[int, float] = {}
        self.most: dict[int, float] = {}
        self.whole: set[int] = set()
        self.costs: list[tuple[int, float]] = []
        self.constant, self.maximize = 0.0, False
        self.row_names: list[str] = []
        self.lower, self.upper = array("d"), array("d")
        self.rows, self.columns, self.coefficients = array("i"), array("i"), array("d")

    def add_row(self, name: str, lower: float, upper: float) -> int:
        self.row_names.append(name)
        self.lower.append(lower)
        self.upper.append(upper)
        return len(self.lower) - 1

    def add_entries(self, rows: NDArray, columns: NDArray, coefficients: Reals) -> None:
        self.rows.frombytes(rows.astype(np.int32).tobytes())
        self.columns.frombytes(columns.astype(np.int32).tobytes())
        self.coefficients.frombytes(coefficients.tobytes())

    def program(self) -> LinearProgram:
        """Terms of one variable add up. A number that a float would round is a `ValueError`."""
        from scipy.sparse import csr_array  # it is slow to import

        count = len(self.variables)
        if not count:
            raise ValueError("it has no variables")
        columns, terms = np.array(self.costs).reshape(-1, 2).T
        costs = np.bincount(columns.astype(int), terms, count).astype(np.float64)
        for numbers in (np.asarray(self.coefficients), terms, costs, np.array([self.constant])):
            if not (abs(numbers) < _EXACT).all():
                raise ValueError("a coefficient is not a number below 2^53, and would be rounded")
        entries = np.asarray(self.coefficients), (np.asarray(self.rows), np.asarray(self.columns))
        matrix = csr_array(entries, (len(self.lower), count))
        matrix.eliminate_zeros()
        least, most, is_whole = np.zeros(count), np.full(count, math.inf), np.zeros(count, bool)
        least[list(self.least)] = list(self.least.values())
        most[list(self.most)] = list(self.most.values())
        is_whole[list(self.whole)] = True
        lower, upper, least, most = (
            infinite_if_huge(np.asarray(x)) for x in (self.lower, self.upper, least, most)
        )
        names = list(self.variables), self.row_names
        return LinearProgram(
            costs, matrix, lower, upper, least, most, is_whole, self.constant, self.maximize, *names
        )
