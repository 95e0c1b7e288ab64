"""The fixed-point engine (Definitions 3 and 4), over a batch of states."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from openlm.core.errors import InputError, check_int, check_number

StateT = TypeVar("StateT")  # a tensor [rows, ...], or a tuple of them


class NotConvergedWarning(RuntimeWarning):
    """Some rows reached the step limit."""


@dataclass(frozen=True)
class FixedPoint(Generic[StateT]):
    """What `iterate` returns: the last `state`, each row's `steps`, and whether it `converged`.

    `residuals` and `trajectory` are there when they were asked for.
    """

    state: StateT
    steps: Tensor  # int64 [rows]: applications, counting the one that showed convergence
    converged: Tensor  # bool [rows]
    residuals: Tensor | None = None  # float64 [steps, rows]: how far each step moved each row
    trajectory: list[StateT] | None = None  # the start, then the state after each step


def iterate(
    operator: Callable[[StateT], StateT],
    state: StateT,
    *,
    max_steps: int = 10_000,
    epsilon: float = 0.0,
    norm: float = math.inf,
    residuals: bool = False,
    trajectory: bool = False,
    warn: bool = True,
) -> FixedPoint[StateT]:
    """Apply `operator` until a step has moved each row by at most `epsilon`, in the p-`norm`.

    The operator maps the whole batch, `state` at first, to one of the same shapes and dtypes,
    without changing its argument. A row that has converged keeps its value from then on. Equal
    infinities are no distance apart, and a row that holds NaN never converges. Rows still moving
    after `max_steps` cause a `NotConvergedWarning`; a caller that reads `converged` itself may turn
    `warn` off. With `residuals` the result keeps the length of every step, and with `trajectory`
    every state.
    """
    check_int("max_steps", max_steps, 0)
    check_number("epsilon", epsilon, 0)
    if not norm >= 1:
        raise InputError(f"norm must be a number from 1 to infinity, not {norm!r}")
    first = _parts(state)[0]
    moving = torch.ones(len(first), dtype=torch.bool, device=first.device)
    steps = torch.zeros_like(moving, dtype=torch.int64)
    moves = []
    states = [state]
    still_moving = len(first)
    for _ in range(max_steps):
        if not still_moving:
            break
        after = _apply(operator, state)
        pairs = _paired(state, after)
        if still_moving < len(first):
            pairs = [(old, torch.where(_by_row(moving, old), new, old)) for old, new in pairs]
            after = _rebuild(state, [new for _, new in pairs])
        steps += moving
        if epsilon or residuals:
            move = _distance(pairs, norm)
            moves += [move] if residuals else []
        # Exact convergence compares the values themselves: a difference can round to zero.
        moving = ~(move <= epsilon) if epsilon else _changed(pairs)
        state = after
        still_moving = int(moving.sum())
        states += [state] if trajectory else []
    if still_moving and warn:
        message = f"{still_moving} of {len(first)} rows did not converge in {max_steps} steps"
        warnings.warn(message, NotConvergedWarning, stacklevel=2)
    none = first.new_zeros(0, len(first), dtype=torch.float64) if residuals else None
    history = torch.stack(moves) if moves else none
    return FixedPoint(state, steps, ~moving, history, states if trajectory else None)


def compose(*operators: Callable[[StateT], StateT]) -> Callable[[StateT], StateT]:
    """The operator that applies `operators` in the order given. Contraction factors multiply."""
    return lambda state: reduce(lambda x, operator: operator(x), operators, state)


def error_bound(result: FixedPoint[StateT], factor: float) -> Tensor:
    """float64 [steps + 1, rows]: how far each iterate can be from the fixed point (Theorem 10).

    `result` comes from `iterate` with `residuals=True`. For a contraction by `factor` in the
    iteration's norm, the error after t steps is at most factor^t times the first error, which is at
    most the first step's length / (1 - factor).
    """
    if not 0 <= factor < 1:
        raise InputError(f"a contraction's factor is at least 0 and below 1, not {factor!r}")
    if result.residuals is None or not len(result.residuals):
        raise InputError("the bound needs the first step's length: iterate with residuals=True")
    t = torch.arange(len(result.residuals) + 1, device=result.steps.device)[:, None]
    return factor ** torch.minimum(t, result.steps).double() * result.residuals[0] / (1 - factor)


def _parts(state: object) -> tuple[Tensor, ...]:
    parts = state if isinstance(state, tuple) else (state,)
    if not parts or not all(isinstance(part, Tensor) and part.dim() for part in parts):
        raise InputError(
            "a state is a tensor whose first dimension is the batch, or a tuple of them"
        )
    if any(len(part) != len(parts[0]) for part in parts):
        raise InputError("the parts of a state must have the same number of rows")
    return parts


def _apply(operator: Callable[[StateT], StateT], state: StateT) -> StateT:
    """A state changed in place would equal its successor, and pass for a fixed point."""
    parts = _parts(state)
    versions = list(map(_version, parts))
    if None in versions:  # then the operator is given copies, which it may do with as it likes
        return operator(_rebuild(state, [part.clone() for part in parts]))
    after = operator(state)
    if versions != list(map(_version, parts)):
        raise InputError("the operator changed its argument in place: return a new tensor")
    return after


def _version(tensor: Tensor) -> int | None:
    """How often it was written to. The counter is private to torch, and inference keeps none."""
    return None if tensor.is_inference() else getattr(tensor, "_version", None)


def _paired(before: object, after: object) -> list[tuple[Tensor, Tensor]]:
    old = _parts(before)
    new = _parts(after)
    forms = [[(tuple(part.shape), part.dtype) for part in parts] for parts in (old, new)]
    if forms[0] != forms[1]:
        raise InputError(f"the operator must keep shapes and dtypes: {forms[0]} became {forms[1]}")
    return list(zip(old, new, strict=True))


def _rebuild(like: object, parts: list[Tensor]) -> Any:
    if isinstance(like, Tensor):
        return parts[0]
    return like._make(parts) if hasattr(like, "_make") else tuple(parts)


def _by_row(flags: Tensor, like: Tensor) -> Tensor:
    return flags.view(-1, *[1] * (like.dim() - 1))


def _flat(x: Tensor) -> Tensor:
    return x.flatten(1) if x.dim() > 1 else x[:, None]


def _changed(pairs: list[tuple[Tensor, Tensor]]) -> Tensor:
    return reduce(torch.logical_or, (_flat(old != new).any(1) for old, new in pairs))


def _distance(pairs: list[tuple[Tensor, Tensor]], norm: float) -> Tensor:
    gaps = [pairs[0][0].new_zeros(len(pairs[0][0]), 1, dtype=torch.float64)]
    for old, new in pairs:
        wide = torch.promote_types(old.dtype, torch.float64)
        gap = (new.to(wide) - old.to(wide)).abs()
        if not (old.is_floating_point() or old.is_complex()):
            gap = gap.clamp(min=1)  # large integers that differ may round to one float
        gaps.append(_flat(torch.where(old == new, 0, gap)))
    return torch.linalg.vector_norm(torch.cat(gaps, 1), norm, dim=1)
