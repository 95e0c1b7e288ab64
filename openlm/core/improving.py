"""The loop that improves an answer part by part. A problem supplies the parts and their repair."""

from collections.abc import Iterator, Sized
from typing import Protocol, TypeVar

from openlm.core import clock
from openlm.core.budget import Budget

PartsT = TypeVar("PartsT", bound=Sized)
RepairsT = TypeVar("RepairsT")

_BETWEEN_REPORTS = 0.5  # seconds


class Improvable(Protocol[PartsT, RepairsT]):
    """A valid answer to one instance. `progress` is the share of the budget that is spent."""

    @property
    def best_cost(self) -> float: ...

    def choose_parts(self, progress: float) -> PartsT:
        """Those to repair at once. If there are none, the work is over."""

    def repair(self, parts: PartsT, budget: Budget) -> RepairsT:
        """Solve the parts again, and leave the answer as it is."""

    def keep(self, parts: PartsT, repairs: RepairsT, progress: float) -> None:
        """Take what is worth taking. The best answer never gets worse."""


def improve(answer: Improvable[PartsT, RepairsT], budget: Budget) -> Iterator[None]:
    """Yields whenever there is a best answer to report: at once, now and then, and at the end.

    A budget's steps are parts.
    """
    reported, reported_at, steps = answer.best_cost, clock.now(), 0
    yield
    while not budget.is_spent and (progress := budget.share_spent(steps)) < 1:
        if not (parts := answer.choose_parts(progress)):
            break
        answer.keep(parts, answer.repair(parts, budget), progress)
        steps += len(parts)
        if answer.best_cost < reported and clock.now() > reported_at + _BETWEEN_REPORTS:
            reported, reported_at = answer.best_cost, clock.now()
            yield
    if steps:
        yield
