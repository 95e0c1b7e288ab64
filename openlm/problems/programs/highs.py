"""HiGHS in a process of its own.

It can go for many seconds without looking at its clock or for an interrupt, and some of its
releases cannot share a process with OR-Tools.
"""

import math
import pickle
import queue
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, cast

import numpy as np

from openlm.core.errors import InputError
from openlm.problems.programs.linear import LinearProgram
from openlm.problems.programs.tolerance import TOLERANCE, Reals

_POLL = 0.02  # seconds
_SOLUTIONS_KEPT = 8  # in case the verifier refuses the last
_ROWWISE, _MINIMIZE, _MAXIMIZE = 2, 1, -1
# By default it would stop at a small gap, and drop small coefficients.
_OPTIONS = {
    "output_flag": False,
    "mip_rel_gap": 0.0,
    "mip_abs_gap": 1e-7,
    "small_matrix_value": 1e-12,
}
# On random programs, HiGHS began to miss the optimum some way past these.
FINE_TOTAL = 2.0**40  # of the costs, in their unit
_FINE_PRODUCT = 2.0**29  # of the largest cost and the largest coefficient
LARGEST, SMALLEST = 2.0**20, 2.0**-12  # of the coefficients

Reply = tuple[str, object]


def resolution(costs: Reals, largest_coefficient: float) -> float:
    """By how much a solution that HiGHS calls optimal may cost more than the best."""
    dearest = abs(costs).max(initial=0)
    is_fine = abs(costs).sum() <= FINE_TOTAL and dearest * largest_coefficient <= _FINE_PRODUCT
    return 0.0 if is_fine else float(dearest * TOLERANCE / 2)


@dataclass
class Progress:
    """What HiGHS has reported of one program so far."""

    solutions: list[Reals] = field(default_factory=list)  # the latest few; the last is the best
    bound: float = -math.inf
    reduced_costs: Reals | None = None  # at the optimum of a program without whole variables
    status: str | None = None  # its name for how it has ended


class Highs:
    """The process serves one program after another, until it has to be killed."""

    def __init__(self) -> None:
        self._worker: _Worker | None = None
        self._progress = Progress(status="idle")

    def begin(
        self, program: LinearProgram, options: Mapping[str, object], start: Reals | None = None
    ) -> Progress:
        """The result is kept up to date by `follow`."""
        if self._progress.status is None:
            self.kill()
        self._worker, self._progress = self._worker or _Worker(), Progress()
        self.resume()
        self._worker.send((_as_arguments(program), _OPTIONS | dict(options), start))
        return self._progress

    def follow(self, must_stop: Callable[[], bool]) -> None:
        """Take in its reports until it has ended, or `must_stop`. It goes on by itself."""
        worker, progress = cast(_Worker, self._worker), self._progress
        while progress.status is None and (not must_stop() or not worker.replies.empty()):
            try:
                kind, content = worker.replies.get(timeout=_POLL)
            except queue.Empty:
                continue
            if kind == "died":
                raise InputError(f"HiGHS has crashed, with the code {worker.process.wait()}")
            if kind == "solution":
                progress.solutions.append(cast(Reals, content))
                del progress.solutions[:-_SOLUTIONS_KEPT]
            elif kind == "status" and content == "kModelError":
                raise InputError("HiGHS refuses this program: its numbers are too large")
            else:
                setattr(progress, kind, content)

    def offer(self, solution: Reals) -> None:
        """For the program that it is solving. It must not be paused."""
        cast(_Worker, self._worker).send(solution)

    def pause(self) -> None:
        cast(_Worker, self._worker).process.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        cast(_Worker, self._worker).process.send_signal(signal.SIGCONT)

    def kill(self) -> None:
        if self._worker is not None:
            self._worker.kill()
        self._worker = None

    close = kill


class _Worker:
    def __init__(self) -> None:
        command = [sys.executable, "-P", str(Path(__file__).with_name("highs_worker.py"))]
        # In a group of its own it gets no Ctrl-C, which is for its parent to act on. If the parent
        # is killed while it is paused, the system ends it too.
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0
        )
        self.kill = weakref.finalize(self, _kill, self.process)
        self.replies: queue.SimpleQueue[Reply] = queue.SimpleQueue()
        pipe = self.process.stdout
        threading.Thread(target=_collect, args=(pipe, self.replies), daemon=True).start()

    def send(self, request: object) -> None:
        pipe = cast(IO[bytes], self.process.stdin)
        with suppress(BrokenPipeError):  # its death is among the replies
            pickle.dump(request, pipe, pickle.HIGHEST_PROTOCOL)
            pipe.flush()


def _collect(pipe: IO[bytes], replies: queue.SimpleQueue[Reply]) -> None:
    with pipe, suppress(EOFError, pickle.UnpicklingError):
        while True:
            replies.put(pickle.load(pipe))
    replies.put(("died", None))


def _kill(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    with suppress(BrokenPipeError):
        cast(IO[bytes], process.stdin).close()
    process.wait()


def _as_arguments(program: LinearProgram) -> tuple[object, ...]:
    matrix = program.matrix
    sense = _MAXIMIZE if program.maximize else _MINIMIZE
    return (
        *(*matrix.shape[::-1], matrix.nnz, _ROWWISE, sense, program.constant),
        *(program.costs, program.least, program.most, program.lower, program.upper),
        *(matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data),
        program.is_whole.astype(np.int32),
    )
