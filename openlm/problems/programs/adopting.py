"""Binary programs from the objects of other libraries."""

from collections.abc import Sequence
from itertools import chain
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from openlm.core.errors import InputError
from openlm.problems.programs.program import BinaryProgram, as_numbers, exact_sum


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
    return from_clauses(variables, literals, sizes, weights, is_hard)


def from_clauses(
    variables: int,
    literals: NDArray[np.integer],
    sizes: NDArray[np.integer],
    weights: Sequence[float],
    is_hard: NDArray[np.bool_],
) -> BinaryProgram:
    """The `literals` are DIMACS's, clause after clause. Repeats and tautologies need no care.

    A clause of negative weight is a reward that is lost if any of its literals holds.
    """
    starts = np.append(0, np.cumsum(sizes))
    negated = np.diff(np.append(0, np.cumsum(literals < 0))[starts])
    matrix = csr_array((np.sign(literals), abs(literals) - 1, starts), (len(sizes), variables))
    signed = as_numbers("weights", weights)
    is_reward = signed < 0
    rewards = exact_sum(signed[is_reward])
    return BinaryProgram(
        np.zeros(variables, np.int64),
        matrix,
        np.where(is_reward, -np.inf, 1 - negated),
        np.where(is_reward, -negated, np.inf),
        np.ma.masked_array(abs(signed), is_hard),
        constant=rewards if isinstance(rewards, int) else float(rewards),
    )
