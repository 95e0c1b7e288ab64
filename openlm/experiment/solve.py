"""The one loop that spends a budget: instances in turn, each as well as the budget allows."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from openlm.core import clock, stop
from openlm.core.anytime import Answer, Anytime, Runner
from openlm.core.budget import Budget, Cost
from openlm.core.problem import Record
from openlm.problems.reading import Records


def solve(
    runner: Runner,
    records: Iterable[Record],
    budget: Budget,
    on_cost: Callable[[Record, Cost], None] = lambda record, cost: None,
) -> Iterator[Answer]:
    """The best answer to each instance. Each has the whole budget, from when its turn comes.

    `records` is read within that budget too, but loading a policy is not counted. A request to stop
    ends the present instance with its best answer so far, and leaves out the rest.
    """
    unread = iter(records)
    while True:
        budget = budget.renewed()
        record = best = None
        # Searches end by themselves. Other work is cut short, if a command watches over it.
        with (
            suppress(stop.OutOfTime, stop.Stopped),
            budget.enforced(),
            stop.deferring(),
            stop.interruptible(),
        ):
            record = next(unread, None)
            if record is None:
                return
            with clock.untimed():
                own = runner.for_instance(record)
            for answer in _answers(own, record, replace(budget, on_cost=partial(on_cost, record))):
                best = answer
        latest_file = unread.latest_file if isinstance(unread, Records) else None
        name = latest_file if record is None else record.id
        if name is None:
            return
        best = best or Answer({"id": name, "status": "gave_up"}, solved=False)
        yield replace(best, seconds=clock.now() - budget.started)
        if stop.requested():
            return


def _answers(runner: Runner, record: Record, budget: Budget) -> Iterable[Answer]:
    """Any other task than a search gets one attempt, by a solver that heeds the budget."""
    task = runner.task
    if isinstance(task, Anytime):
        return task.answers_within(record, budget, runner)
    return [runner.attempt(task, runner.prepare(task, record, budget))]
