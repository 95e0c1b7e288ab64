"""HiGHS in a process of its own.

It can go for many seconds without looking at its clock or for an interrupt, and some of its
releases cannot share a process with OR-Tools.
"""

import pickle
import queue
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, cast

import numpy as np

from openlm.core.errors import InputError
from openlm.problems.programs.linear import LinearProgram
from openlm.problems.programs.tolerance import Reals

_POLL = 0.02  # seconds
_ROWWISE, _MINIMIZE, _MAXIMIZE = 2, 1, -1
# By default it would stop at a small gap, and drop small coefficients.
_OPTIONS = {"output_flag": False, "mip_rel_gap": 0.0, "small_matrix_value": 1e-12}

Reply = tuple[str, object]


class Highs:
    """The process serves one program after another, until it has to be killed."""

    def __init__(self) -> None:
        self._worker: _Worker | None = None

    def solve(
        self,
        program: LinearProgram,
        options: Mapping[str, object],
        on_solution: Callable[[Reals], None],
        must_stop: Callable[[], bool],
    ) -> str | None:
        """HiGHS's name for how it ended, or None if it was stopped."""
        worker, self._worker = self._worker or _Worker(), None
        try:
            worker.send((_as_arguments(program), _OPTIONS | dict(options)))
            while not must_stop() or not worker.replies.empty():
                with suppress(queue.Empty):
                    kind, content = worker.replies.get(timeout=_POLL)
                    if kind == "solution":
                        on_solution(cast(Reals, content))
                    elif kind == "died":
                        raise InputError(
                            f"HiGHS has crashed, with the code {worker.process.wait()}"
                        )
                    elif content == "kModelError":
                        raise InputError("HiGHS refuses this program: its numbers are too large")
                    else:
                        self._worker = worker
                        return str(content)
            return None
        finally:
            if self._worker is None:
                worker.kill()


class _Worker:
    def __init__(self) -> None:
        command = [sys.executable, "-P", str(Path(__file__).with_name("highs_worker.py"))]
        # In a session of its own it gets no Ctrl-C, which is for its parent to act on.
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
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
