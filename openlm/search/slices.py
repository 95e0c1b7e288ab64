"""Running searches a slice at a time, so that a signal or a budget can stop them.

A search's moves do not depend on where the slices end.
"""

import math
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from openlm.core import clock
from openlm.core.threads import in_parallel
from openlm.search.problems import Answers, NogoodBatch

_SECONDS = 0.3  # that a slice is to take
_FIRST_STEPS = 2**18  # of all rows together

Rows = NDArray[np.int64]


def in_slices(
    problems: NogoodBatch, advance: Callable[[Rows, int], tuple[Rows, bool]], made: int = 0
) -> None:
    """`advance(rows, until)` returns the rows that go on, and whether any is solved.

    `made` is the number of steps that the rows have made already.
    """
    rows = np.arange(len(problems))
    until = made
    # At worst a step visits every nogood.
    length = 1 + min(_FIRST_STEPS, 2**26 // problems.indexed.most_nogoods) // len(rows)
    while True:
        until += 0 if problems.must_stop else length
        started = clock.now()
        before = len(rows)
        rows, solved = advance(rows, until)
        if not len(rows) or (problems.is_race and solved) or problems.must_stop:
            return
        seconds_left = math.inf if problems.budget is None else problems.budget.seconds_left
        wanted = min(_SECONDS, max(0.01, seconds_left))
        growth = wanted / max(clock.now() - started, 1e-6) * before / len(rows)
        length = max(1, int(length * min(2 if problems.is_race else 8, growth)))


class OneSearch(Protocol):
    """A search by a compiled loop of its own, for a baseline that is no rule of the engine."""

    steps: int
    solved: bool
    best: NDArray[np.int16]  # its best assignment so far

    def advance(self, until: int) -> None: ...


def run_each(
    problems: NogoodBatch, searches: Sequence[OneSearch], limits: Sequence[int]
) -> Answers:
    searches[0].advance(0)  # it compiles, before threads share it

    def advance(rows: Rows, until: int) -> tuple[Rows, bool]:
        def work(first: int, last: int) -> None:
            for row in rows[first:last]:
                searches[row].advance(min(until, limits[row]))

        in_parallel(work, len(rows), 8)
        going = [
            row for row in rows if not searches[row].solved and searches[row].steps < limits[row]
        ]
        return np.array(going, np.int64), any(searches[row].solved for row in rows)

    in_slices(problems, advance)
    assignment = problems.blank_assignments()
    for row, search in zip(assignment, searches, strict=True):
        row[: len(search.best)] = search.best
    return Answers(
        torch.from_numpy(assignment), torch.tensor([search.steps for search in searches])
    )
