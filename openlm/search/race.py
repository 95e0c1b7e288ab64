"""What a race of searches needs beyond `NogoodProblem`: annealing, and its result as tensors."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from operator import itemgetter
from typing import cast

from openlm.core.anytime import Answer, Runner
from openlm.core.batch import Batch
from openlm.core.budget import Budget
from openlm.core.problem import Record, with_fields
from openlm.core.result import Result
from openlm.core.trees import map_tensors
from openlm.problems.nogoods import NogoodProblem, step_limit
from openlm.search.problems import NogoodBatch
from openlm.search.tries import tries_of

_FIRST_STEPS_PER_VARIABLE = 10


def longer_and_longer(
    task: NogoodProblem, record: Record, budget: Budget, runner: Runner
) -> Iterator[Answer]:
    """Run ever longer searches, and fit the last to the time that is left.

    A policy that sees its progress anneals, so its assignment is good only at the end of its limit.
    """
    prepared = runner.prepare(task, record, budget)
    variables = cast(NogoodBatch, prepared.encoded).indexed.indexes[0].variables
    most = step_limit(budget)
    steps = min(most, _FIRST_STEPS_PER_VARIABLE * (variables + 1))
    fewest_violated = None
    for number in count():
        answer = runner.attempt(replace(task, max_flips=steps), prepared, number)
        violated = answer.cost or 0
        if fewest_violated is None or violated < fewest_violated:
            fewest_violated = violated
            yield answer
        if steps == most or budget.is_spent or not violated:
            return
        affordable = int(steps * 0.9 * budget.seconds_left / max(answer.seconds, 1e-6))
        steps = min(most, max(variables + 1, min(4 * steps, affordable)))


def winner(record: Record, result: Result) -> Answer:
    """Its `result` is the best try's, as if no other had been made."""
    problems, verdicts = result.batch.instances, result.verdicts
    (tries,) = tries_of(len(problems), problems, result.answers, verdicts)
    if problems.budget.seconds is not None:  # the clock has set the limit of a try that failed
        verdicts = replace(verdicts, limits=verdicts.steps)
    row = slice(tries.best, tries.best + 1)
    answers, verdicts = map_tensors(itemgetter(row), (result.answers, verdicts))
    batch = Batch(problems[row], result.batch.noise.select(row), result.batch.ids)
    task = with_fields(result.task, tries=1)
    best = replace(result, task=task, batch=batch, answers=answers, verdicts=verdicts)
    solved, violated = bool(tries.solved.any()), int(tries.violated.min())
    return Answer(next(result.lines()), solved, record, violated, tries.steps.tolist(), result=best)
