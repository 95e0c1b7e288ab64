"""Iterables of batches, made on the device that uses them.

They are not DataLoaders: a batch takes about a millisecond of tensor arithmetic, which is less
than a worker process would take to hand it over.
"""

from collections.abc import Iterator
from itertools import count

from lightning import Trainer

from openlm.core.solver import Batch
from openlm.evaluation.sets import InstanceSet


class Stream:
    """Batches without end. The next one follows from the step, so resuming needs no state."""

    def __init__(self, instances: InstanceSet, batch_size: int, trainer: Trainer) -> None:
        self.instances, self.batch_size, self.trainer = instances, batch_size, trainer

    def __iter__(self) -> Iterator[Batch]:
        trainer = self.trainer
        for consumed in count(trainer.global_step * trainer.accumulate_grad_batches):
            first = (consumed * trainer.world_size + trainer.global_rank) * self.batch_size
            numbers = range(first, first + self.batch_size)
            yield self.instances.batch(numbers, trainer.strategy.root_device)


class Shard:
    """This rank's part of a set. No instance is repeated: ranks that run short yield None."""

    def __init__(self, instances: InstanceSet, trainer: Trainer) -> None:
        self.instances, self.trainer = instances, trainer
        ranks, size = trainer.world_size, len(instances)
        parts = [range(rank * size // ranks, (rank + 1) * size // ranks) for rank in range(ranks)]
        plans = [list(instances.split(part)) for part in parts]
        self.plan, self.steps = plans[trainer.global_rank], max(map(len, plans))

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[Batch | None]:
        for numbers in self.plan:
            yield self.instances.batch(numbers, self.trainer.strategy.root_device)
        yield from [None] * (self.steps - len(self.plan))
