"""The clock of timings and time limits. It stands still while kernels compile or self-check."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_left_out = 0.0
_stopped_at: float | None = None


def now() -> float:
    stopped_at = _stopped_at
    return (time.perf_counter() if stopped_at is None else stopped_at) - _left_out


@contextmanager
def untimed() -> Iterator[None]:
    global _left_out, _stopped_at
    if _stopped_at is not None:
        yield
        return
    _stopped_at = time.perf_counter()
    try:
        yield
    finally:
        _left_out += time.perf_counter() - _stopped_at
        _stopped_at = None
