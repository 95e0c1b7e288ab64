"""Binary programs from the objects of other libraries."""

from collections.abc import Sequence
from itertools import chain
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from openlm.core.errors import InputError
from openlm.search import BinaryProgram


@runtime_checkable
class _WCNF(Protocol):
    """What is read of PySAT's class."""

    nv: int
    hard: list[list[int]]
    soft: list[list[int]]
    wght: list[float]


def adopt(value: object) -> BinaryProgram:
    if isinstance(value, BinaryProgram):
        return value
    if not isinstance(value, _WCNF):
        raise InputError(
            "this task takes an openlm.search.BinaryProgram or PySAT's WCNF, "
            f"not a {type(value).__name__}"
        )
    if getattr(value, "atms", None):
        raise InputError("a WCNFPlus has cardinality constraints: give them as a BinaryProgram")
    clauses: Sequence[Sequence[int]] = [*value.hard, *value.soft]
    literals = np.fromiter(chain.from_iterable(clauses), np.int64)
    if not literals.all():
        raise InputError("a clause holds a 0, which is no literal")
    sizes = np.fromiter(map(len, clauses), np.int64)
    weights = [0] * len(value.hard) + [x if isinstance(x, int) else float(x) for x in value.wght]
    is_hard = np.arange(len(clauses)) < len(value.hard)
    variables = max(value.nv, int(abs(literals).max(initial=0)))
    return from_clauses(variables, literals, sizes, np.ma.masked_array(weights, is_hard))


def from_clauses(
    variables: int, literals: NDArray[np.integer], sizes: NDArray[np.integer], weights: ArrayLike
) -> BinaryProgram:
    """The `literals` are DIMACS's, clause after clause. Repeats and tautologies need no care."""
    from scipy.sparse import csr_array  # it is slow to import

    starts = np.append(0, np.cumsum(sizes))
    negated = np.diff(np.append(0, np.cumsum(literals < 0))[starts])
    matrix = csr_array((np.sign(literals), abs(literals) - 1, starts), (len(sizes), variables))
    return BinaryProgram(np.zeros(variables, np.int64), matrix, 1 - negated, weights=weights)
