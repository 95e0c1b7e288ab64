"""What the choice of an operator may depend on: the kind of program, and how the run stands."""

import math
from typing import NamedTuple

import numpy as np

from openlm.problems.programs.linear import LinearProgram
from openlm.problems.programs.tolerance import Reals

SITUATION_FEATURES = 14


def traits_of(program: LinearProgram) -> list[float]:
    """Each is of about the size of 1."""
    matrix, rows = program.matrix, max(1, len(program.lower))
    sizes = np.diff(matrix.indptr)
    is_one_sided = np.isfinite(program.lower) != np.isfinite(program.upper)
    sides = np.where(np.isfinite(program.lower), 1, -1) * is_one_sided
    # As in a cover or a packing: the row pulls the variable the way that costs.
    pulls = np.repeat(sides, sizes) * matrix.data * program.costs[matrix.indices] > 0
    entries = max(1, matrix.nnz)
    return [
        float(np.mean(~program.is_whole)) ** 0.5,
        float(np.mean(program.costs != 0)),
        float((program.lower == program.upper).sum() / rows) ** 0.5,
        float((abs(matrix.data) == 1).sum() / entries),
        float(pulls.sum() / entries),
        math.log(entries / rows) / 2 - 1,
    ]


class Situation(NamedTuple):
    traits: list[float]
    coefficients_per_second: float  # of a slice
    whole: int  # variables
    used: int  # of those, in the best solution
    progress: float
    has_solution: bool
    has_search: bool
    has_solved_root: bool
    gap: float  # 1 if it is not known
    fruitless: float  # the slices since the last gain
    suits_search: bool = False  # whether it is a cover or a packing, or has soft rows

    def features(self) -> Reals:
        return np.array(
            [
                *self.traits,
                math.log1p(self.coefficients_per_second) / 2 - 6,
                (self.used / max(1, self.whole)) ** 0.5,
                2 * self.progress - 1,
                not self.has_solution,
                self.has_search - 0.5,
                self.has_solved_root - 0.5,
                math.log(self.gap + 1e-3) / 3 + 1,
                math.log1p(self.fruitless) / 2,
            ]
        )
