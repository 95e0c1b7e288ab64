"""Rows that say how far a solution may be from a start."""

from dataclasses import replace

import numpy as np
from scipy.sparse import block_array, csr_array

from openlm.problems.programs.linear import LinearProgram
from openlm.problems.programs.tolerance import Reals

_FURTHEST = 1000  # that a variable without a bound may move, or ten times its start


class Changes:
    """A program with further variables, whose `count @ x + offset` whole ones differ from a start.

    A variable of two values counts by itself. Any other has two more, which allow it to go up and
    to go down.
    """

    def __init__(self, given: LinearProgram, start: Reals) -> None:
        self._start = start = start.round()
        least, most = given.whole_limits()
        is_counted = given.is_whole & ~np.isnan(start)
        is_forced = is_counted & ((start < least) | (start > most))
        is_pair = is_counted & ~is_forced & (most - least == 1)
        self._wide = wide = np.flatnonzero(is_counted & ~is_forced & (most - least > 1))
        direction = np.where(is_pair, np.where(start == least, 1.0, -1.0), 0.0)
        self.count = np.append(direction, np.ones(2 * len(wide)))
        self.offset = float(is_forced.sum() - direction[is_pair] @ start[is_pair])

        at, ones = start[wide], np.ones(2 * len(wide))
        reach = np.append(most[wide] - at, at - least[wide])
        self.is_exact = bool(np.isfinite(reach).all())  # or else some solutions are left out
        reach = np.where(np.isfinite(reach), reach, np.tile(np.maximum(_FURTHEST, 10 * abs(at)), 2))
        signs, rows = np.repeat([1.0, -1.0], len(wide)), np.arange(len(ones))
        moves = csr_array((signs, (rows, np.tile(wide, 2))), (len(ones), len(start)))
        allowances = csr_array((-reach, (rows, rows)), (len(ones), len(ones)))
        matrix = block_array([[given.matrix, None], [moves, allowances]], format="csr")
        matrix.eliminate_zeros()
        extra = [f"the change of {given.name_of(column)}" for column in np.tile(wide, 2)]
        self.program = replace(
            given,
            costs=np.append(given.costs, 0 * ones),
            matrix=matrix,
            lower=np.append(given.lower, -np.inf * ones),
            upper=np.append(given.upper, signs * np.tile(at, 2)),
            least=np.append(given.least, 0 * ones),
            most=np.append(given.most, ones),
            is_whole=np.append(given.is_whole, ones > 0),
            names=given.names and given.names + extra,
            row_names=given.row_names and given.row_names + extra,
        )

    def at_most(self, changes: int) -> LinearProgram:
        given = self.program
        rows = [*map(given.name_of_row, range(len(given.lower))), "max_changes"]
        return replace(
            given,
            matrix=block_array([[given.matrix], [csr_array(self.count[None])]], format="csr"),
            lower=np.append(given.lower, -np.inf),
            upper=np.append(given.upper, changes - self.offset),
            row_names=rows,
        )

    def fewest(self) -> LinearProgram:
        return replace(self.program, costs=self.count, constant=self.offset, maximize=False)

    def extended(self, x: Reals) -> Reals:
        """With the values of the further variables, which are open where `x` is."""
        moved = np.sign(x[self._wide].round() - self._start[self._wide])
        return np.concatenate([x, np.maximum(moved, 0), np.maximum(-moved, 0)])
