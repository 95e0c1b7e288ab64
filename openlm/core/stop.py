"""Stop signals and time limits.

A signal raises `Stopped` at once, unless it is deferred so that work can be saved. Deferred, it
still interrupts any `interruptible` block after a short grace, and so does a time limit. A thread
watches for that, so slow code, a user's included, needs no checks of its own.
"""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import FrameType

from openlm.core import clock

GRACE = 1.5  # seconds in which a step may still end by itself
REQUEUE_PATIENCE = 20.0  # seconds for Slurm's warning to follow its SIGTERM
_NUDGE = getattr(signal, "SIGURG", None)  # ignored by default, so a stray one is harmless
_WARNING = getattr(signal, "SIGUSR2", None)  # submitit requeues a job on this one


class Stopped(BaseException):
    """Not an Exception, so that no library's handler takes it for a failure and carries on."""

    def __init__(self, signum: int) -> None:
        super().__init__(signum)
        self.signum = signum

    @property
    def exit_code(self) -> int:
        return 128 + self.signum


class OutOfTime(BaseException):
    """A time limit has passed."""


@dataclass
class _State:
    signum: int = 0
    since: float = math.inf  # when it came
    deadline: float = math.inf  # on `clock`
    deferred: bool = False
    interruptible: bool = False
    warned: bool = False  # by Slurm
    terminated: bool = False  # by a SIGTERM to this very process
    sends_to: Path | None = None
    listens_to: Path | None = None


_state = _State()


def _note(signum: int) -> None:
    _state.signum = signum
    _state.since = min(_state.since, time.monotonic())


def request(signum: int) -> None:
    """Go on as if this process had received the signal that another has."""
    _note(signum)


def _on_signal(signum: int, frame: FrameType | None) -> None:
    insisted = _state.signum == signum == signal.SIGINT
    first = not _state.signum
    _note(signum)
    _state.warned |= signum == _WARNING
    _state.terminated |= signum == signal.SIGTERM
    if _state.sends_to is not None:
        with suppress(OSError):
            _state.sends_to.write_text(str(signum))
    if insisted or (not _state.deferred and (first or signum != _WARNING)):
        raise Stopped(signum)


def _overdue() -> BaseException | None:
    if _state.interruptible and requested() and time.monotonic() > _state.since + GRACE:
        return Stopped(_state.signum)
    return OutOfTime() if _state.interruptible and clock.now() > _state.deadline + GRACE else None


def _on_nudge(signum: int, frame: FrameType | None) -> None:
    if error := _overdue():
        raise error


@cache
def _start_watching() -> None:
    def watch() -> None:
        while True:
            time.sleep(0.25)
            if _overdue():
                signal.pthread_kill(threading.main_thread().ident or 0, _NUDGE or 0)

    threading.Thread(target=watch, daemon=True).start()


def install() -> None:
    """Handle SIGTERM and Ctrl-C from now on, and forget any that came before."""
    global _state
    _state = _State()
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, _on_signal)
        signal.signal(signal.SIGINT, _on_signal)
        if _NUDGE is not None:
            signal.signal(_NUDGE, _on_nudge)
            _start_watching()


@contextmanager
def borrowing_signals() -> Iterator[None]:
    """`install`, for a library call. Once the block has ended, the caller gets its signal."""
    global _state
    on_main = threading.current_thread() is threading.main_thread()
    numbers = [number for number in (signal.SIGTERM, signal.SIGINT, _NUDGE) if number and on_main]
    state = _state
    handlers = {number: signal.getsignal(number) for number in numbers}
    install()
    try:
        yield
    finally:
        signum = _state.signum
        _state = state
        for number, handler in handlers.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        if signum:
            signal.raise_signal(signum)


def relay_through(path: Path) -> None:
    """Let a sweep's jobs in other processes know of a signal, through a file, and wait for them."""
    _state.sends_to = path
    _state.deferred = True


def listen_to(path: Path) -> None:
    _state.listens_to = path


def requested() -> int:
    """The number of the signal that this process or its sweep has received, or 0."""
    if not _state.signum and _state.listens_to is not None:
        with suppress(OSError):
            _note(int(_state.listens_to.read_text() or signal.SIGTERM))
    return _state.signum


def raise_if_stopped() -> None:
    if signum := requested():
        raise Stopped(signum)


@contextmanager
def _setting(name: str, value: object) -> Iterator[None]:
    before = getattr(_state, name)
    setattr(_state, name, value)
    try:
        yield
    finally:
        setattr(_state, name, before)


def deferring(deferred: bool = True) -> AbstractContextManager[None]:
    """Within the block a signal is only noted, for `requested`. A second Ctrl-C still raises."""
    return _setting("deferred", deferred)


def interruptible(allowed: bool = True) -> AbstractContextManager[None]:
    """The block changes nothing that must be saved, so it may be cut short."""
    return _setting("interruptible", allowed)


def set_deadline(deadline: float) -> None:
    """From this time on `clock`, and the grace, an interruptible block raises `OutOfTime`."""
    _state.deadline = deadline


@contextmanager
def saving_before_requeue() -> Iterator[None]:
    """Hold back submitit's handler of Slurm's warning until the job has saved.

    Slurm preempts a job with SIGTERM and that warning, in either order. A SIGTERM alone is a
    cancellation, which is known only after a wait.
    """
    requeue = None if _WARNING is None else signal.getsignal(_WARNING)
    if _WARNING is None or not callable(requeue):
        yield
        return
    signal.signal(_WARNING, _on_signal)
    try:
        yield
    finally:
        with deferring():
            patience = time.monotonic() + REQUEUE_PATIENCE
            while _state.terminated and not _state.warned and time.monotonic() < patience:
                time.sleep(0.05)
            signal.signal(_WARNING, requeue)
            if _state.warned:
                requeue(_WARNING, None)
