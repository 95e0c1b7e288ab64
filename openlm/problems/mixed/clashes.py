"""Finding a few rows that cannot all hold, by leaving out those that are not needed for it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from openlm.problems.programs.linear import LinearProgram


def clashing_rows(
    program: LinearProgram,
    is_refuted: Callable[[LinearProgram], bool],
    must_stop: Callable[[], bool],
) -> NDArray[np.int64]:
    """The `program` is known to have no solution, and neither have the rows that are returned.

    The variables keep their bounds. If there was time enough, no row can be spared.
    """
    rows = np.arange(len(program.lower))
    chunk = len(rows)
    while chunk > 1:
        chunk, at = (chunk + 1) // 2, 0
        while at < len(rows) and not must_stop():
            rest = np.delete(rows, slice(at, at + chunk))
            if len(rest) and is_refuted(_with_rows(program, rest)):
                rows = rest
            else:
                at += chunk
    return rows


def _with_rows(program: LinearProgram, rows: NDArray[np.int64]) -> LinearProgram:
    lower, upper = program.lower[rows], program.upper[rows]
    return replace(program, matrix=program.matrix[rows], lower=lower, upper=upper)
