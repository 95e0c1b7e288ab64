"""Binary programs from MPS and LP files."""

from pathlib import Path

import numpy as np
from scipy.sparse import eye_array, vstack

from openlm.core.errors import InputError
from openlm.files import formats
from openlm.files.sources import Source
from openlm.problems.programs.linear import LinearProgram
from openlm.problems.programs.lp import read_lp
from openlm.problems.programs.mps import read_mps
from openlm.problems.programs.program import BinaryProgram
from openlm.problems.programs.tolerance import TOLERANCE

_BY_SUFFIX = {".mps": formats.MPS, ".lp": formats.LP}


def read_linear(source: Source) -> LinearProgram | None:
    """None if the file is in neither format."""
    kind = source.format
    if kind not in _BY_SUFFIX.values():
        kind = _BY_SUFFIX.get(Path(source.plain_name.lower()).suffix)
    return None if kind is None else (read_mps if kind == formats.MPS else read_lp)(source)


def as_binary(given: LinearProgram, name: str) -> BinaryProgram:
    # Pyomo's constant is a continuous variable that a row of its own sets to 1.
    alone = given.matrix[
        (np.diff(given.matrix.indptr) == 1) & (given.lower == 1) & (given.upper == 1)
    ]
    least, most, ones = given.least.copy(), given.most.copy(), alone.indices[alone.data == 1]
    ones = ones[~given.is_whole[ones] & (least[ones] <= 1) & (most[ones] >= 1)]
    least[ones] = most[ones] = 1
    is_whole = given.is_whole | ((least == most) & np.isin(least, (0, 1)))
    least, most = np.ceil(least - TOLERANCE), np.floor(most + TOLERANCE)
    for column in np.flatnonzero(~is_whole | (least < 0) | (most > 1))[:1]:
        kind = "a general integer" if is_whole[column] else "continuous"
        raise InputError(
            f"{name}: the variable {given.name_of(column)} is {kind}, and all must be 0 or "
            "1. This is a program for task=mip"
        )
    # A variable that its bounds fix gets a row that says so.
    fixed = np.flatnonzero((least > 0) | (most < 1))
    try:
        return BinaryProgram(
            given.costs,
            vstack([given.matrix, eye_array(len(least), format="csr")[fixed]], "csr"),
            np.append(given.lower, least[fixed]),
            np.append(given.upper, most[fixed]),
            constant=given.constant,
            maximize=given.maximize,
            names=given.names,
        )
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
