"""Unit propagation and pure literals, which keep a formula satisfiable if it was."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from openlm.core.compiling import Kernel
from openlm.kernels.nogoods.indexing import Nogoods, index


def simplified(problem: Nogoods) -> Nogoods:
    """With the values that follow fixed, or else, if they clash, with an empty nogood added."""
    one = index(problem)
    values = np.full(len(one.original_ids), -1, np.int32)
    starts = (
        np.concatenate([[0], np.cumsum(x)]).astype(np.int64)
        for x in (one.sizes, one.occurrence_counts)
    )
    work = (
        one.sizes.copy(),
        one.occurrence_counts.copy(),
        np.empty(len(one.sizes) + len(one.occurrence_counts) + 1, np.int32),
    )
    if one.refuted or not _propagate(one.literals, one.occurrences, *starts, *work, values):
        return replace(problem, sizes=np.append(np.asarray(problem.sizes), 0))
    fixed = np.full(problem.variables, -1, np.int32)
    fixed[one.original_ids] = values
    return replace(problem, fixed=fixed)


@Kernel
def _propagate(
    literals: NDArray[np.integer],
    occurrences: NDArray[np.integer],
    starts: NDArray[np.integer],
    occurrence_starts: NDArray[np.integer],
    free: NDArray[np.integer],
    live: NDArray[np.integer],
    todo: NDArray[np.integer],
    values: NDArray[np.integer],
) -> bool:
    """`free` counts a nogood's literals without a value, or is negative once it cannot be violated.

    `live` counts a literal's nogoods that still can be. `todo` holds literals that are to hold:
    the opposite of a nogood's last free one, and any that is in no live nogood.
    """
    count = 0
    for nogood in range(len(free)):
        if free[nogood] == 1:
            todo[count] = literals[starts[nogood]] ^ 1
            count = count + 1
    for literal in range(len(live)):
        if live[literal] == 0:
            todo[count] = literal
            count = count + 1
    while count:
        literal = todo[count - 1]
        count = count - 1
        if values[literal >> 1] >= 0:
            continue
        values[literal >> 1] = literal & 1
        for nogood in occurrences[
            occurrence_starts[literal ^ 1] : occurrence_starts[(literal ^ 1) + 1]
        ]:
            if free[nogood] >= 0:
                free[nogood] = -1
                for other in literals[starts[nogood] : starts[nogood + 1]]:
                    live[other] -= 1
                    if live[other] == 0:
                        todo[count] = other
                        count = count + 1
        for nogood in occurrences[occurrence_starts[literal] : occurrence_starts[literal + 1]]:
            free[nogood] -= 1
            if free[nogood] == 0:
                return False
            if free[nogood] == 1:
                for other in literals[starts[nogood] : starts[nogood + 1]]:
                    if values[other >> 1] < 0:
                        todo[count] = other ^ 1
                        count = count + 1
    return True
