"""Spending the budget of `openlm solve` or `openlm.predict` on one routing instance."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol, cast

import torch

from openlm.core import keys
from openlm.core.anytime import Answer, Runner, cost_as_text
from openlm.core.batch import Batch, Context
from openlm.core.budget import Budget
from openlm.core.errors import InputError
from openlm.core.improving import improve
from openlm.core.noise import Noise
from openlm.core.problem import Line, Record
from openlm.core.result import Result
from openlm.cuda.paths import say_once
from openlm.rollout import PolicySolver
from openlm.routing.batch import Instances
from openlm.routing.rerouting import Rerouting

if TYPE_CHECKING:
    from openlm.routing.task import Routing


class _WithNetwork(Protocol):
    """What every runner of a task that needs torch has besides."""

    seed: int
    context: Context

    def precision(self) -> AbstractContextManager[object]: ...


def answers_within(
    task: "Routing", record: Record, budget: Budget, runner: Runner
) -> Iterator[Answer]:
    """The policy is iterated. Any other solver makes one attempt, within the same budget."""
    prepared = runner.prepare(task, record, budget)
    instances, start = cast(Instances, prepared.encoded), getattr(record.data, "start", None)
    is_policy, obstacle = type(runner.solver) is PolicySolver, task.obstacle_to_parts
    if start is not None and not is_policy:
        raise InputError("only the policy takes a start: leave out the solver, or the start")
    if start is not None and obstacle:
        raise InputError(f"a start is improved part by part, which {obstacle}")
    if is_policy and obstacle:
        say_once(f"Improving part by part {obstacle}, so one pass is made", logging.WARNING)
    if obstacle or not is_policy:
        yield runner.attempt(task, prepared)
        return

    own, task = cast(_WithNetwork, runner), replace(task, starts=1, symmetries=1)
    instance = replace(instances.instance(0, task.is_tour), start=start)
    key, device = keys.key_of(own.seed, "solve", 0), instances.counts.device
    batch = Batch(instances, Noise(torch.from_numpy(key).to(device)), [record.id])

    def verified(visits: torch.Tensor, note: Line) -> Answer:
        visits = visits.to(device)[None]
        result = Result(task, batch, visits, task.verify(instances, visits), [note], 0.0)
        return task.best_answer(record, result)

    if instance.oversized_customer is not None:
        yield verified(torch.zeros(1, dtype=torch.int64), {})
        return
    rerouting = Rerouting(replace(own.context, task=task), instance, key)
    answer = None
    with own.precision():
        for _ in improve(rerouting, budget):
            visits, earlier = torch.from_numpy(rerouting.plan.best_visits()), answer
            yield (answer := verified(visits, {"parts": rerouting.parts_repaired}))
            if answer.cost is not None and (earlier is None or answer.cost != earlier.cost):
                budget.on_cost(answer.cost)


def remark_on(answer: Answer) -> str:
    line = answer.line
    if answer.cost is None:
        return f"{line['status']}: {line['reason']}" if "reason" in line else str(line["status"])
    count = len(cast(list, line["routes"]))
    remark = f"cost {cost_as_text(answer.cost)} with {count:,} route{'s' * (count != 1)}"
    return f"{remark}; the policy solved {line['parts']:,} parts" if "parts" in line else remark
