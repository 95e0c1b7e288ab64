"""Stop signals. One raises `Stopped` at once, unless training has asked to finish its step."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import FrameType


class Stopped(BaseException):
    """Not an Exception, so that no library's handler takes it for a failure and carries on."""

    def __init__(self, signum: int) -> None:
        super().__init__(signum)
        self.signum = signum

    @property
    def exit_code(self) -> int:
        return 128 + self.signum


@dataclass
class _State:
    signum: int = 0
    deferred: bool = False
    relay: Path | None = None


_state = _State()


def _on_signal(signum: int, frame: FrameType | None) -> None:
    insisted = _state.signum == signum == signal.SIGINT
    _state.signum = signum
    if _state.relay is not None:
        with suppress(OSError):
            _state.relay.write_text(str(signum))
    if insisted or not _state.deferred:
        raise Stopped(signum)


def install() -> None:
    """Handle SIGTERM and Ctrl-C from now on, and forget any that came before."""
    _state.signum, _state.deferred, _state.relay = 0, False, None
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, _on_signal)
        signal.signal(signal.SIGINT, _on_signal)


def relay_through(path: Path) -> None:
    """Let a sweep's jobs in other processes know of a signal, through a file, and wait for them."""
    _state.relay, _state.deferred = path, True


def requested(relay: Path | None = None) -> int:
    """The number of the signal that this process or its sweep has received, or 0."""
    if not _state.signum and relay is not None and relay.exists():
        return int(relay.read_text() or signal.SIGTERM)
    return _state.signum


@contextmanager
def deferring(deferred: bool = True) -> Iterator[None]:
    """Within the block a signal is only noted, for `requested`. A second Ctrl-C still raises."""
    before, _state.deferred = _state.deferred, deferred
    try:
        yield
    finally:
        _state.deferred = before


@contextmanager
def saving_before_requeue() -> Iterator[None]:
    """Hold back submitit's handler of Slurm's time-out warning until training has saved."""
    warning = getattr(signal, "SIGUSR2", None)
    requeue = None if warning is None else signal.getsignal(warning)
    if warning is None or not callable(requeue):
        yield
        return
    signal.signal(warning, _on_signal)
    try:
        yield
    finally:
        signal.signal(warning, requeue)
        if _state.signum == warning:
            requeue(warning, None)
