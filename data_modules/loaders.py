"""Iterables of batches, which are made on the device that uses them, when it does.

They are not DataLoaders: a batch takes about a millisecond of tensor arithmetic, which is less
than a worker process would take to hand it over.
"""

from collections.abc import Iterator, Sequence
from itertools import count

from lightning import Trainer

from openlm.evaluation.sets import InstanceSet, LazyBatch


class Stream:
    """Batches without end. The next one follows from the step, so resuming needs no state.

    Each of `stages` gets an equal share of the steps.
    """

    def __init__(self, stages: Sequence[InstanceSet], batch_size: int, trainer: Trainer) -> None:
        self.stages, self.batch_size, self.trainer = stages, batch_size, trainer

    def __iter__(self) -> Iterator[LazyBatch]:
        trainer = self.trainer
        accumulated = self.trainer.accumulate_grad_batches
        objective = getattr(trainer.lightning_module, "objective", None)
        repeats = getattr(objective, "steps_per_batch", 1)
        shared = getattr(objective, "shares_batches", False)
        rank, ranks = (0, 1) if shared else (trainer.global_rank, trainer.world_size)
        for micro_batch in count(trainer.global_step * accumulated):
            step, part = divmod(micro_batch, accumulated)
            draw = step // repeats  # an objective such as PPO spends several steps on one draw
            first = ((draw * accumulated + part) * ranks + rank) * self.batch_size
            stage = draw * repeats * len(self.stages) // max(1, trainer.max_steps)
            source = self.stages[min(stage, len(self.stages) - 1)]
            yield LazyBatch(
                source, range(first, first + self.batch_size), trainer.strategy.root_device
            )


class Shard:
    """This rank's part of a set, as one item that evaluation divides. No instance is repeated."""

    def __init__(self, instances: InstanceSet, trainer: Trainer) -> None:
        self.instances, self.trainer = instances, trainer

    def __len__(self) -> int:
        return 1

    def __iter__(self) -> Iterator[LazyBatch]:
        rank = self.trainer.global_rank
        ranks = self.trainer.world_size
        size = len(self.instances)
        numbers = range(rank * size // ranks, (rank + 1) * size // ranks)
        yield LazyBatch(self.instances, numbers, self.trainer.strategy.root_device)
