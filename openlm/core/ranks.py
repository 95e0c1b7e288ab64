"""Letting DDP's ranks stop together.

NCCL waits for ever for a rank that has left, so no rank may enter a collective that another will
miss. After any work that a signal can cut short, the ranks therefore first agree on whether to go
on. They do so in a gloo group of their own, which needs no GPU. A rank that was cut short still
takes part in one such agreement before it leaves.
"""

from contextlib import suppress
from dataclasses import dataclass

import torch
from torch import Tensor, distributed

from openlm.core import stop


@dataclass
class _SideGroup:
    world: distributed.ProcessGroup  # the default group that it was made beside
    group: distributed.ProcessGroup
    signum: int = 0  # the signal that the ranks have agreed to stop for


_side: _SideGroup | None = None


def _is_distributed() -> bool:
    return distributed.is_available() and distributed.is_initialized()


def _side_group() -> _SideGroup | None:
    is_current = _side is not None and _is_distributed() and _side.world is distributed.group.WORLD
    return _side if is_current else None


def connect() -> None:
    """Make the side group, if there are ranks. All of them must call this at the same point."""
    global _side
    if _is_distributed() and _side_group() is None and distributed.group.WORLD is not None:
        _side = _SideGroup(distributed.group.WORLD, distributed.new_group(backend="gloo"))


def agreed_signal() -> int:
    """The number of a signal that any rank has received, or 0. All ranks must call it."""
    side = _side_group()
    if side is None:
        return stop.requested()
    if not side.signum:
        flag = torch.tensor(stop.requested())
        with stop.interruptible(False):
            distributed.all_reduce(flag, distributed.ReduceOp.MAX, side.group)
            side.signum = int(flag)
    if side.signum:
        stop.request(side.signum)
    return side.signum


def stop_together() -> None:
    """Raise `Stopped` on every rank if any has received a signal. Call it before a collective."""
    if _side_group() is not None and (signum := agreed_signal()):
        raise stop.Stopped(signum)


def announce_stop() -> None:
    """Tell the other ranks, at their next agreement, of the signal that this one is leaving for."""
    with suppress(RuntimeError):  # gloo raises if they have gone already
        agreed_signal()


def of_first_rank(value: float) -> float:
    """All ranks must call it, as they do `agreed_signal`."""
    side = _side_group()
    if side is None:
        return value
    shared = torch.tensor(value, dtype=torch.float64)
    with stop.interruptible(False):
        stop_together()
        distributed.broadcast(shared, 0, side.group)
    return float(shared)


def sum_over_ranks(values: Tensor) -> None:
    """Replace `values` by their sum over all ranks. A lone process keeps its own."""
    if _is_distributed():
        with stop.interruptible(False):
            stop_together()
            distributed.all_reduce(values)
