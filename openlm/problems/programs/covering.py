"""Telling covers and packings from other programs. They have a bundled policy of their own."""

import numpy as np

from openlm.problems.programs.program import BinaryProgram


def is_covering(program: BinaryProgram) -> bool:
    """Whether each variable has one value that all of its hard rows prefer, and the cost is linear.

    Such a program has a solution for free, and all the difficulty lies in the cost.
    """
    matrix = program.matrix
    sizes = np.diff(matrix.indptr)
    is_hard = ~program.is_soft
    if not is_hard.any() or (sizes[program.is_soft] > 1).any():
        return False
    is_positive = matrix.data > 0
    has_lower, has_upper = (
        np.repeat(is_hard & np.isfinite(bound), sizes) for bound in (program.lower, program.upper)
    )
    wanted_as_one = np.zeros(program.variables, bool)
    wanted_as_one[matrix.indices[np.where(is_positive, has_lower, has_upper)]] = True
    return not wanted_as_one[matrix.indices[np.where(is_positive, has_upper, has_lower)]].any()
