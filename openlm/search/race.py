"""How any search task spends a budget on one instance: a few searches race for a solution."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count
from operator import itemgetter
from typing import ClassVar, cast

import torch

from openlm.core.abilities import FileFormat, Record
from openlm.core.anytime import Anytime, Runner
from openlm.core.batch import Batch
from openlm.core.budget import Budget
from openlm.core.problem import with_fields
from openlm.core.result import Result
from openlm.core.solver import Solver
from openlm.core.task import TaskT
from openlm.core.trees import map_tensors
from openlm.problems.search_settings import SearchSettings
from openlm.search.problems import MAX_FLIPS, NogoodBatch
from openlm.search.tries import best_tries

# Run lengths vary widely, so a few searches side by side find a solution sooner than one long one.
# The number is fixed, so that the result follows from the seed on any machine.
SEARCHES = 4
_STEPS_A_SECOND = 2_000_000  # very roughly
_FIRST_STEPS_PER_VARIABLE = 10  # of a search that sees its progress


def step_limit(budget: Budget) -> int:
    return MAX_FLIPS if budget.steps is None else budget.steps


def problems_of(task: object, record: Record, budget: Budget, device: torch.device) -> NogoodBatch:
    """A batch of the one instance, whose tries race until the budget is spent."""
    return replace(cast(FileFormat[NogoodBatch], task).collate([record], device), budget=budget)


class Race(Anytime[TaskT]):
    task_defaults: ClassVar[Mapping[str, object]] = {"tries": SEARCHES}

    def improve(
        self, task: TaskT, record: Record, budget: Budget, runner: Runner
    ) -> Iterator[Result]:
        problems = problems_of(task, record, budget, runner.device)
        if self.anneals(task, runner.solver) and budget.seconds is not None:
            yield from _longer_and_longer(task, problems, record.id, budget, runner)
        else:
            yield runner.attempt(
                with_fields(task, max_flips=step_limit(budget)), problems, record.id
            )

    def anneals(self, task: TaskT, solver: Solver) -> bool:
        """Whether a search must know its number of steps in advance."""
        return cast(SearchSettings, task).sees_progress and solver.takes_search_steps

    def with_training_effort(self, task: TaskT, seconds: float) -> TaskT:
        return with_fields(task, train_flips=min(MAX_FLIPS, 1 + round(seconds * _STEPS_A_SECOND)))

    def best_try(self, result: Result) -> Result:
        problems, verdicts = result.batch.instances, result.verdicts
        (best,) = best_tries(len(problems), problems, result.answers, verdicts)
        if problems.budget.seconds is not None:  # the clock has set the limit of a try that failed
            verdicts = replace(verdicts, limits=verdicts.steps)
        row = slice(best.row, best.row + 1)
        answers, verdicts = map_tensors(itemgetter(row), (result.answers, verdicts))
        batch = Batch(problems[row], result.batch.noise.select(row), result.batch.ids)
        task = with_fields(result.task, tries=1)
        return replace(result, task=task, batch=batch, answers=answers, verdicts=verdicts)

    def records_in(self, batch: Batch[NogoodBatch]) -> Iterator[Record]:
        for name, problem in zip(batch.ids, batch.instances.problem.tolist(), strict=True):
            yield Record(name, 1, batch.instances.sources[problem])


def _longer_and_longer(
    task: TaskT, problems: NogoodBatch, name: str | int, budget: Budget, runner: Runner
) -> Iterator[Result]:
    """Run ever longer searches, and fit the last to the time that is left.

    A policy that sees its progress anneals, so its assignment is good only at the end of its limit.
    """
    variables = problems.indexed.indexes[0].variables
    most = step_limit(budget)
    steps = min(most, _FIRST_STEPS_PER_VARIABLE * (variables + 1))
    fewest_violated = None
    for number in count():
        result = runner.attempt(with_fields(task, max_flips=steps), problems, name, number)
        violated = int(result.verdicts.violated.min())
        if fewest_violated is None or violated < fewest_violated:
            fewest_violated = violated
            yield result
        if steps == most or budget.is_spent or not violated:
            return
        affordable = int(steps * 0.9 * budget.seconds_left / max(result.seconds, 1e-6))
        steps = min(most, max(variables + 1, min(4 * steps, affordable)))
