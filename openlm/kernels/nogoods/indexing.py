"""One problem as nogoods, and its index for a search."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from openlm.core.errors import InputError

MOST_VALUES = 2**15
MOST_LITERALS = 2**28  # that there are, and that the nogoods list
LONGEST = 2**20 - 1  # a longer nogood is cut to this, which only forbids more


@dataclass(frozen=True)
class Nogoods:
    """Sets of (variable, value) that must not all hold. Variables and values count from 0.

    Attributes:
        variables: How many variables there are.
        values: How many values each variable may take.
        variable: The nogoods' variables. It broadcasts with `value` to [nogoods, length].
        value: The value that each of those variables must not have together with the others.
        sizes: The length of each nogood, if they differ. `variable` and `value` are then flat.
        fixed: For each variable, a value that it must keep, or -1.
        hints: Whole numbers that broadcast to [variables, values]. A feature reads the one for a
            move's variable and new value as `move.hint`.
    """

    variables: int
    values: int
    variable: ArrayLike
    value: ArrayLike
    sizes: ArrayLike | None = None
    fixed: ArrayLike | None = None
    hints: ArrayLike | None = None


@dataclass(frozen=True)
class Index:
    """A problem as the kernels read it: without repeats, over the free variables that occur.

    A *literal* says that a variable has a value, and is coded as (the variable's number << `bits`)
    + the value. A nogood is violated when all its literals hold, which is the reverse of a clause.
    """

    values: int
    original_ids: NDArray[np.int32]  # each variable's number in the problem
    background: NDArray[np.int16]  # the values of all the problem's variables that no search sets
    literals: NDArray[np.int32]  # nogood after nogood
    sizes: NDArray[np.int32]
    occurrences: NDArray[np.int32]  # the nogoods that hold each literal, literal after literal
    occurrence_counts: NDArray[np.int32]
    refuted: bool  # a nogood was empty, so no assignment is a solution
    hints: NDArray[np.int32] | None = None  # for each literal

    @property
    def variables(self) -> int:
        """Of the problem, whether they occur or not."""
        return len(self.background)

    @property
    def bits(self) -> int:
        return (self.values - 1).bit_length()


def index(problem: Nogoods) -> Index:
    variable, value, sizes, fixed = _checked(problem)
    owner = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    dropped = np.zeros(len(sizes), bool)  # those that can never be violated
    if (fixed >= 0).any():
        own = fixed[variable]
        dropped[owner[(own >= 0) & (own != value)]] = True
        free = (own < 0) & ~dropped[owner]
        variable = variable[free]
        value = value[free]
        owner = owner[free]
    occurs = np.zeros(problem.variables, bool)
    occurs[variable] = True
    original_ids = np.flatnonzero(occurs).astype(np.int32)
    values = max(2, problem.values)
    bits = (values - 1).bit_length()
    if len(original_ids) << bits > MOST_LITERALS:
        raise InputError(
            f"{len(original_ids):,} variables of {values:,} values are more than a search takes"
        )
    literals = (np.cumsum(occurs, dtype=np.int32) - 1)[variable] << bits | value

    keys = np.sort(_pairs(owner, literals))
    twice = np.flatnonzero(keys[1:] >> bits == keys[:-1] >> bits)  # a variable in one nogood
    if len(twice) or sizes.max(initial=0) > LONGEST:
        dropped[keys[twice][keys[twice] != keys[twice + 1]] >> 32] = True
        kept = np.sort(np.unique(_pairs(owner, literals), return_index=True)[1])
        kept = kept[~dropped[owner[kept]]]
        kept = kept[np.arange(len(kept)) - np.searchsorted(owner[kept], owner[kept]) < LONGEST]
        literals = literals[kept]
        owner = owner[kept]
    del keys
    sizes = np.bincount(owner, minlength=len(sizes))
    if not sizes.all():
        owner = (np.cumsum(sizes > 0, dtype=np.int32) - 1)[owner]
    return Index(
        values=values,
        original_ids=original_ids,
        background=fixed.clip(min=0).astype(np.int16),
        literals=literals,
        sizes=sizes[sizes > 0].astype(np.int32),
        occurrences=np.sort(_pairs(literals, owner)).astype(np.int32),
        occurrence_counts=np.bincount(literals, minlength=len(original_ids) << bits).astype(
            np.int32
        ),
        refuted=bool(((sizes == 0) & ~dropped).any()),
        hints=_hints_by_literal(problem, original_ids, bits),
    )


def _hints_by_literal(problem: Nogoods, variables: NDArray, bits: int) -> NDArray[np.int32] | None:
    if problem.hints is None:
        return None
    given = np.asarray(problem.hints)
    if given.dtype.kind not in "biu" or (given.astype(np.int32) != given).any():
        raise InputError("hints must be whole numbers that fit in 32 bits")
    shape = (problem.variables, problem.values)
    try:
        by_value = np.broadcast_to(given, shape)
    except ValueError:
        raise InputError(
            f"hints must broadcast to [variables, values], {shape}, and not be {given.shape}"
        ) from None
    hints = np.zeros((len(variables), 1 << bits), np.int32)
    hints[:, : problem.values] = by_value[variables]
    return hints.ravel()


def _pairs(high: NDArray, low: NDArray) -> NDArray[np.int64]:
    pairs = high.astype(np.int64)
    pairs <<= 32
    pairs |= low
    return pairs


def _checked(problem: Nogoods) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """A kernel trusts its indices, so they are checked here."""
    variable, value = np.broadcast_arrays(problem.variable, problem.value)
    if variable.size > MOST_LITERALS or not 1 <= problem.values <= MOST_VALUES:
        limits = f"{MOST_LITERALS:,} literals in its nogoods, and 1 to {MOST_VALUES:,} values"
        raise InputError(
            f"a search takes at most {limits}, not {variable.size:,} and {problem.values:,}"
        )
    if problem.sizes is not None:
        sizes = np.asarray(problem.sizes, np.int64)
    elif variable.ndim >= 2:
        sizes = np.full(int(np.prod(variable.shape[:-1])), variable.shape[-1])
    else:
        raise InputError("nogoods need `sizes`, or arrays of the shape [nogoods, length]")
    fixed = np.full(problem.variables, -1 if problem.values > 1 else 0, np.int32)
    if problem.fixed is not None:
        fixed = np.maximum(fixed, np.asarray(problem.fixed).reshape(problem.variables))
    for name, array, bound in (
        ("variable", variable, problem.variables),
        ("value", value, problem.values),
    ):
        if array.size and not (
            array.dtype.kind in "biu" and 0 <= array.min() <= array.max() < bound
        ):
            raise InputError(f"a nogood's {name} must be a whole number from 0 to {bound - 1}")
    if (
        sizes.sum() != variable.size
        or sizes.min(initial=0) < 0
        or fixed.max(initial=0) >= problem.values
    ):
        raise InputError("the nogoods' sizes must add up to their literals, and fixed values exist")
    return variable.astype(np.int32).ravel(), value.astype(np.int32).ravel(), sizes, fixed
