"""Turning signals into requests to stop, and the watchdog that interrupts code which ignores them.

A command installs these for its whole process. A library call that must save on a signal borrows
them, and leaves neither a handler nor a thread behind.
"""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType

from openlm.core import stop

REQUEUE_PATIENCE = 20.0  # seconds for Slurm's warning to follow its SIGTERM
_WATCH_INTERVAL = 0.25  # seconds
_NUDGE = getattr(signal, "SIGURG", None)  # ignored by default, so a stray one is harmless
_SLURM_WARNING = getattr(signal, "SIGUSR2", None)  # submitit requeues a job on this one


@dataclass
class _Received:
    signals: set[int] = field(default_factory=set)  # by this very process
    relay: Path | None = None  # a file through which a sweep's jobs are told


class _Watchdog(threading.Thread):
    """Signals the main thread when its work is overdue, so slow code needs no checks of its own."""

    def __init__(self, nudge: int) -> None:
        super().__init__(daemon=True)
        self._nudge = nudge
        self._dismissed = threading.Event()

    def run(self) -> None:
        while not self._dismissed.wait(_WATCH_INTERVAL):
            if stop.overdue():
                signal.pthread_kill(threading.main_thread().ident or 0, self._nudge)

    def dismiss(self) -> None:
        self._dismissed.set()
        self.join()


_received = _Received()
_watchdog: _Watchdog | None = None


def _on_signal(signum: int, frame: FrameType | None) -> None:
    is_second_ctrl_c = stop.state.signum == signum == signal.SIGINT
    # Slurm's warning may follow a SIGTERM, and must not interrupt what that has set off.
    follows_a_stop = signum == _SLURM_WARNING and stop.state.signum
    stop.request(signum)
    _received.signals.add(signum)
    if _received.relay is not None:
        with suppress(OSError):
            _received.relay.write_text(str(signum))
    if is_second_ctrl_c or not (stop.state.deferred or follows_a_stop):
        raise stop.Stopped(signum)


def _on_nudge(signum: int, frame: FrameType | None) -> None:
    if error := stop.overdue():
        raise error


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def install() -> None:
    """Handle SIGTERM and Ctrl-C from now on, and forget any that came before."""
    global _received, _watchdog
    stop.state = stop.State()
    _received = _Received()
    if not _on_main_thread():
        return
    signal.signal(signal.SIGTERM, _on_signal)
    signal.signal(signal.SIGINT, _on_signal)
    if _NUDGE is not None:
        signal.signal(_NUDGE, _on_nudge)
        if _watchdog is None or not _watchdog.is_alive():
            _watchdog = _Watchdog(_NUDGE)
            _watchdog.start()


@contextmanager
def kept_handlers(*numbers: int | None) -> Iterator[None]:
    """When the block ends, these signals get back the handlers that they have now."""
    handlers = {number: signal.getsignal(number) for number in numbers if number is not None}
    try:
        yield
    finally:
        for number, handler in handlers.items() if _on_main_thread() else ():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)


@contextmanager
def borrowed() -> Iterator[None]:
    """`install`, for one library call. Once the block has ended, the caller gets its signal."""
    global _received, _watchdog
    state, received, watchdog = stop.state, _received, _watchdog
    try:
        with kept_handlers(signal.SIGTERM, signal.SIGINT, _NUDGE):
            install()
            try:
                yield
            finally:
                if _watchdog is not None and _watchdog is not watchdog:
                    _watchdog.dismiss()
    finally:
        signum = stop.state.signum
        stop.state, _received, _watchdog = state, received, watchdog
        if signum:
            signal.raise_signal(signum)


def relay_through(path: Path) -> None:
    """Let a sweep's jobs in other processes know of a signal, through a file, and wait for them."""
    _received.relay = path
    stop.state.deferred = True


def listen_to(path: Path) -> None:
    """Take the file of a sweep's `relay_through` as a request to stop, once it exists."""
    stop.state.relay = path


@contextmanager
def saving_before_requeue() -> Iterator[None]:
    """Hold back submitit's handler of Slurm's warning until the job has saved.

    Slurm preempts a job with SIGTERM and that warning, in either order. A SIGTERM alone is a
    cancellation, which is known only after a wait.
    """
    requeue = None if _SLURM_WARNING is None else signal.getsignal(_SLURM_WARNING)
    if _SLURM_WARNING is None or not callable(requeue):
        yield
        return
    signal.signal(_SLURM_WARNING, _on_signal)
    try:
        yield
    finally:
        with stop.deferring():
            patience = time.monotonic() + REQUEUE_PATIENCE
            while (
                signal.SIGTERM in _received.signals
                and _SLURM_WARNING not in _received.signals
                and time.monotonic() < patience
            ):
                time.sleep(0.05)
            signal.signal(_SLURM_WARNING, requeue)
            if _SLURM_WARNING in _received.signals:
                requeue(_SLURM_WARNING, None)
