"""Requests to stop, and the blocks that say how the running code may be stopped.

A signal raises `Stopped` at once, unless it is deferred so that work can be saved. Deferred, it
still interrupts any `interruptible` block after a short grace, and so does a budget that is
enforced. The handlers and the watchdog that do so are in `runs/signals.py`. Without them, the
blocks here have no effect.
"""

import math
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

GRACE = 1.5  # seconds in which a step may still end by itself


class Stopped(BaseException):
    """Not an Exception, so that no library's handler takes it for a failure and carries on."""

    def __init__(self, signum: int) -> None:
        super().__init__(signum)
        self.signum = signum

    @property
    def exit_code(self) -> int:
        return 128 + self.signum


class OutOfTime(BaseException):
    """An enforced budget has run out."""


@dataclass
class State:
    signum: int = 0  # of the request to stop; 0 while there is none
    since: float = math.inf  # when it came
    deferred: bool = False
    interruptible: bool = False
    seconds_left: Callable[[], float] | None = None  # of the budget that is enforced
    relay: Path | None = None  # a file in which a sweep passes its signal on to this job


state = State()


def request(signum: int) -> None:
    """Note that this process, or one that it works with, has received the signal."""
    state.signum = signum
    state.since = min(state.since, time.monotonic())


def requested() -> int:
    """The number of the signal that this process or its sweep has received, or 0."""
    if not state.signum and state.relay is not None:
        with suppress(OSError):
            request(int(state.relay.read_text() or signal.SIGTERM))
    return state.signum


def raise_if_stopped() -> None:
    if signum := requested():
        raise Stopped(signum)


def overdue() -> BaseException | None:
    """What to interrupt the running code with, if it may be interrupted and has had its grace."""
    if not state.interruptible:
        return None
    if requested() and time.monotonic() > state.since + GRACE:
        return Stopped(state.signum)
    seconds_left = state.seconds_left
    return OutOfTime() if seconds_left is not None and seconds_left() < -GRACE else None


@contextmanager
def changed_state(**changes: object) -> Iterator[None]:
    before = {name: getattr(state, name) for name in changes}
    vars(state).update(changes)
    try:
        yield
    finally:
        vars(state).update(before)


def deferring(deferred: bool = True) -> AbstractContextManager[None]:
    """Within the block a signal is only noted, for `requested`. A second Ctrl-C still raises."""
    return changed_state(deferred=deferred)


def interruptible(allowed: bool = True) -> AbstractContextManager[None]:
    """The block changes nothing that must be saved, so it may be cut short."""
    return changed_state(interruptible=allowed)
