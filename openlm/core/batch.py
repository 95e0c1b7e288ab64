"""A batch of instances, and what a run gives a solver or an objective besides."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, overload

import torch
from torch import Tensor

from openlm.core.budget import Budget
from openlm.core.network import Policy
from openlm.core.noise import Noise
from openlm.core.problem import InstancesT
from openlm.core.task import Task, TaskT


@dataclass(frozen=True)
class Batch(Generic[InstancesT]):
    """Instances as the task has generated or collated them, with what belongs to each row."""

    instances: InstancesT
    noise: Noise  # for whatever solves them; independent of what generated them
    ids: Sequence[str | int] = ()
    limits: Tensor | None = None  # int64 [rows]: the step limit that each row would have alone
    tries: int = 1  # the rows of each instance, which are side by side

    def to(self, device: torch.device, **options: object) -> "Batch[InstancesT]":
        """Lightning calls this on every batch. Batches are made on their device, and never move."""
        if self.noise.keys.device.type != device.type:
            raise RuntimeError(f"this batch was made on {self.noise.keys.device}, not on {device}")
        return self

    def repeat(self, task: Task, times: int) -> "Batch[InstancesT]":
        """Each instance in `times` rows side by side, with noise of their own, and one id."""
        if times == 1:
            return self
        noise = self.noise.repeat(times)
        rows = torch.arange(len(noise.keys), device=noise.keys.device) // times
        limits = None if self.limits is None else self.limits[rows]
        return Batch(task.select(self.instances, rows), noise, self.ids, limits, self.tries * times)

    def first_tries(self, task: Task, count: int = 1) -> "Batch[InstancesT]":
        """`count` evenly spaced tries of each instance, from its first on."""
        if self.tries == count:
            return self
        keys = self.noise.keys
        rows = torch.arange(0, len(keys), self.tries // count, device=keys.device)
        limits = None if self.limits is None else self.limits[rows]
        instances = task.select(self.instances, rows)
        return Batch(instances, self.noise.select(rows), self.ids, limits, count)


class NumberedIds(Sequence[str]):
    """The ids of generated instances. Making a list of them would take longer than a GPU's work."""

    def __init__(self, numbers: range, count: int) -> None:
        self.numbers, self.size = numbers, count

    def __len__(self) -> int:
        return len(self.numbers)

    @overload
    def __getitem__(self, at: int) -> str: ...

    @overload
    def __getitem__(self, at: slice) -> "NumberedIds": ...

    def __getitem__(self, at: int | slice) -> "str | NumberedIds":
        if isinstance(at, slice):
            return NumberedIds(self.numbers[at], self.size)
        return str(self.numbers[at] % self.size)

    def __iter__(self) -> Iterator[str]:
        return (str(number % self.size) for number in self.numbers)


@dataclass(frozen=True)
class Context(Generic[TaskT]):
    """What a run gives its solver or its objective besides the batch."""

    task: TaskT
    network: Policy | None = None
    sample: bool = False  # whether operators are sampled, or else chosen greedily
    rollout: str = "auto"  # the setting of that name
    advance: Callable[[int], None] = lambda count: None  # slow solvers report instances done
    # In training, the share of it that is done, and the steps. Both are tensors without
    # dimensions, since a replayed graph would freeze a Python number.
    progress: Tensor | None = None
    step: Tensor | None = None
    budget: Budget = field(
        default_factory=Budget, compare=False
    )  # see `Solver.heeds_context_budget`

    @property
    def policy(self) -> Policy:
        """The network, for a solver that needs one."""
        if self.network is None:
            raise RuntimeError("this solver was given no policy: set its uses_policy")
        return self.network
