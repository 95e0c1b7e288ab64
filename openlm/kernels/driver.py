"""The one driver of all compiled searches.

It runs them a slice at a time, so that a signal or a budget can stop them. A search's moves do not
depend on where the slices end.
"""

import math
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from openlm.core import clock
from openlm.core.budget import Budget
from openlm.core.threads import in_parallel, thread_count

_SECONDS_EACH, _SECONDS = 0.05, 0.3  # that a slice is to take for each search, and at most
SHARES_PER_THREAD = 8  # searches differ in length, so threads take them a few at a time

Rows = NDArray[np.int64]
# Take these searches on until each has made so much effort in all, in their own unit. It returns
# those that go on, and whether any is done.
Advance = Callable[[Rows, int], tuple[Rows, bool]]


class Search(Protocol):
    @property
    def is_done(self) -> bool:
        """Whether it has an answer that cannot be bettered."""

    @property
    def goes_on(self) -> bool:
        """False once it is done, or has reached its limit."""

    def advance(self, until: int) -> None: ...


def drive(
    advance: Advance,
    rows: Rows,
    first_slice: int,
    budget: Budget | None,
    made: int = 0,
    fewest: int = 1,
) -> tuple[Rows, int]:
    """Run the searches until fewer than `fewest` go on. Return those, and their effort.

    With a budget they race: all end once it is spent, or once any of them is done.
    """
    length = first_slice
    while True:
        # A search that is given no effort still sets up its first answer.
        made += 0 if budget is not None and budget.is_spent else length
        started, before = clock.now(), len(rows)
        rows, any_is_done = advance(rows, made)
        if budget is not None and (any_is_done or budget.is_spent):
            return rows[:0], made
        if len(rows) < fewest:
            return rows, made
        seconds_left = math.inf if budget is None else max(0.01, budget.seconds_left)
        wanted = min(_SECONDS, _SECONDS_EACH * math.ceil(len(rows) / thread_count()), seconds_left)
        fitting = length * wanted / max(clock.now() - started, 1e-6) * before / len(rows)
        length = max(first_slice, int(min(fitting, made // 2)))


def each_of(searches: Sequence[Search]) -> Advance:
    """For searches that are objects of their own. Threads share them."""

    def advance(rows: Rows, until: int) -> tuple[Rows, bool]:
        def work(first: int, last: int) -> None:
            for row in rows[first:last]:
                searches[row].advance(until)

        in_parallel(work, len(rows), SHARES_PER_THREAD)
        return status_of(searches, rows)

    return advance


def status_of(searches: Sequence[Search], rows: Rows) -> tuple[Rows, bool]:
    """What an `Advance` returns."""
    goes_on = np.array([searches[row].goes_on for row in rows], bool)
    return rows[goes_on], any(searches[row].is_done for row in rows)
