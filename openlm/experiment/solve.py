"""Answering instances one at a time, each as well as a budget allows."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import torch

from openlm.core import clock, stop
from openlm.core.abilities import Record
from openlm.core.anytime import Anytime, Printout, anytime_of
from openlm.core.batch import Batch
from openlm.core.budget import Budget
from openlm.core.errors import InputError
from openlm.core.noise import Noise
from openlm.core.problem import Line, with_fields
from openlm.core.result import Result
from openlm.core.solver import Solver
from openlm.core.task import Task
from openlm.evaluation.driver import Evaluation, MetricValues
from openlm.evaluation.sets import InstanceSet, StoredSet
from openlm.experiment.one_attempt import OneAttempt
from openlm.experiment.score import as_test_figures
from openlm.experiment.setup import Setup
from openlm.runs import ckpt

log = logging.getLogger(__name__)

_SERVES = {
    "sat_structured": "structured formulas",
    "maxcut_weighted": "weighted graphs",
    "binary_program_covering": "covers and packings",
}


@dataclass(frozen=True)
class Answer:
    name: str | int | None  # its file's, or None, if the time ran out while that was being read
    result: Result | None  # the best one; None if no search began
    seconds: float


def strategy_of(task: Task, solver: Solver | None = None) -> Anytime:
    if (strategy := anytime_of(task)) is not None:
        return strategy
    if solver is not None and solver.heeds_context_budget:
        return OneAttempt(task)
    raise InputError(
        f"task={task.name} answers in one pass with this solver, so it takes no time limit and no "
        "limit on flips"
    )


def solve(
    setup: Setup,
    records: Iterable[Record],
    budget: Budget,
    seed: int,
    on_progress: Callable[[Printout], None] = lambda printout: None,
) -> Iterator[Answer]:
    """The best answer to each instance that the task's strategy finds. Each has the whole budget.

    `records` is read within that budget too. A request to stop ends the present instance with its
    best answer so far, and leaves out the rest.
    """
    strategy, unread = strategy_of(setup.task, setup.solver), iter(records)
    is_first = True
    while is_first or not stop.requested():
        record = best = None
        # Searches end by themselves. Other work is cut short, if a command watches over it.
        with (
            suppress(stop.OutOfTime, stop.Stopped),
            budget.enforced(),
            stop.deferring(),
            stop.interruptible(),
            setup.precision(),
        ):
            record = next(unread, None)
            if record is None:
                return
            policy = strategy.bundled_policy(record) if setup.policy_is_bundled else None
            own = with_bundled_policy(setup, policy)
            for result in strategy.improve(
                own.task, record, budget, SeededRunner(own, seed, on_progress)
            ):
                best = result
        name = record.id if record is not None else getattr(unread, "latest_file", None)
        if name is not None or is_first:
            yield Answer(name, best, clock.now() - budget.started)
        if name is None:
            return
        is_first = False
        budget = budget.renewed()


def score_answers(setup: Setup, answers: Iterable[Answer]) -> MetricValues:
    """The figures of metrics.json, over each instance's best try. The time is all that it took."""
    strategy = strategy_of(setup.task, setup.solver)
    evaluation: Evaluation | None = None
    lines: list[Line] = []
    for answer in answers:
        if answer.result is None:
            raise InputError(f"the time ran out before a search of {answer.name} began")
        best = strategy.best_try(answer.result)
        evaluation = evaluation or replace(setup, task=best.task).evaluation()
        evaluation.update_metrics(replace(best, seconds=answer.seconds))
        lines += best.lines()
    if evaluation is None:
        raise InputError("there are no instances")
    # A rate would set one try's work against the time of all.
    rates = {f"{name}_per_second" for name in setup.task.rates}
    figures = {name: value for name, value in evaluation.compute().items() if name not in rates}
    return as_test_figures(figures | strategy.figures(lines))


def records_in(instances: InstanceSet, strategy: Anytime) -> list[Record]:
    if isinstance(instances, StoredSet):
        return [instances.record(number) for number in range(len(instances))]
    return [record for batch in instances.batches() for record in strategy.records_in(batch)]


def with_policy_for(setup: Setup, instances: InstanceSet) -> Setup:
    """With another bundled policy, if the stored instances call for one."""
    strategy = anytime_of(setup.task)
    if strategy is None or not setup.policy_is_bundled or not isinstance(instances, StoredSet):
        return setup
    name = strategy.bundled_policy_for_all(records_in(instances, strategy))
    return with_bundled_policy(setup, name)


def with_bundled_policy(setup: Setup, name: str | None) -> Setup:
    """None keeps the task's own."""
    if name is None:
        return setup
    trained = ckpt.load(ckpt.locate("bundled", name))
    log.info("Using the bundled policy for %s", _SERVES.get(name, name))
    seen_by_policy = {field: getattr(trained.task, field) for field in setup.task.policy_fields}
    task = with_fields(setup.task, **seen_by_policy)
    return replace(setup, task=task, network=trained.network.to(setup.device))


@dataclass(frozen=True)
class SeededRunner:
    setup: Setup
    seed: int
    on_progress: Callable[[Printout], None] = lambda printout: None

    def announce(self, printout: Printout) -> None:
        self.on_progress(printout)

    @property
    def device(self) -> torch.device:
        return self.setup.device

    @property
    def solver(self) -> Solver:
        return self.setup.solver

    def attempt(
        self,
        task: Task,
        instances: object,
        name: str | int,
        number: int = 0,
        budget: Budget | None = None,
    ) -> Result:
        noise = Noise.of(self.seed, "solve", torch.tensor([number], device=self.device))
        evaluation = replace(self.setup, task=task).evaluation(scored=False)
        evaluation.context = replace(evaluation.context, budget=budget or Budget())
        return evaluation.solve_batch(Batch(instances, noise, [name]))
