"""A CNF formula, and its nogoods."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from openlm.kernels.nogoods.indexing import Nogoods


@dataclass(frozen=True)
class Formula:
    """A formula exactly as it was read."""

    variables: int  # as declared; some may never occur
    literals: NDArray[np.int32]  # signed, as in DIMACS, clause after clause
    sizes: NDArray[np.int32]  # of the clauses

    @property
    def size(self) -> int:
        return 1 + self.variables + len(self.literals) + len(self.sizes)

    def nogoods(self) -> Nogoods:
        """A clause forbids that all of its literals are false. Value 1 is true."""
        return Nogoods(self.variables, 2, np.abs(self.literals) - 1, self.literals < 0, self.sizes)

    def unsatisfied(self, assignments: NDArray[np.int16]) -> NDArray[np.int64]:
        """[tries], for `assignments` [tries, variables]."""
        proper = self.sizes > 0
        if not proper.any():
            return np.full(len(assignments), len(self.sizes))
        true = (assignments > 0).take(np.abs(self.literals) - 1, axis=1) == (self.literals > 0)
        starts = (np.cumsum(self.sizes, dtype=np.int64) - self.sizes)[proper]
        return len(self.sizes) - np.logical_or.reduceat(true, starts, axis=1).sum(1)


def as_literals(values: NDArray[np.int16]) -> list[int]:
    """v or -v for each variable v in order, as DIMACS writes a model."""
    names = np.arange(1, len(values) + 1)
    return list(np.where(values > 0, names, -names).tolist())
