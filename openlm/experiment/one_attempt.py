"""A time limit for a task that has no strategy of its own, where the solver heeds the budget."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import torch

from openlm.core.abilities import FileFormat, Record
from openlm.core.anytime import Anytime, Runner
from openlm.core.batch import Batch
from openlm.core.budget import Budget
from openlm.core.errors import InputError
from openlm.core.result import Result
from openlm.core.task import Task
from openlm.core.trees import map_tensors


@dataclass(frozen=True)
class _Collated:
    """A batch of one instance, for a task that may have no file format."""

    instances: object


@dataclass(frozen=True)
class OneAttempt(Anytime[Task]):
    task: Task

    def improve(
        self, task: Task, record: Record, budget: Budget, runner: Runner
    ) -> Iterator[Result]:
        if budget.steps is not None:
            raise InputError(f"task={task.name} makes no flips, so it takes no limit on them")
        if isinstance(record.data, _Collated):
            instances = map_tensors(lambda x: x.to(runner.device), record.data.instances)
        else:
            instances = cast(FileFormat, task).collate([record], runner.device)
        yield runner.attempt(task, instances, record.id, budget=budget)

    def best_try(self, result: Result) -> Result:
        return result

    def records_in(self, batch: Batch) -> Iterator[Record]:
        for row, name in enumerate(batch.ids):
            alone = self.task.select(batch.instances, torch.tensor([row]))
            yield Record(name, 1, _Collated(alone))
