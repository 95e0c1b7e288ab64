"""A batch of instances, and what a run gives a solver or an objective besides."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from openlm.core.network import Policy
from openlm.core.noise import Noise
from openlm.core.task import Task


@dataclass(frozen=True)
class Batch:
    instances: Any
    noise: Noise  # for whatever solves them; independent of what generated them
    ids: Sequence[str | int] = ()
    limits: Tensor | None = None  # int64 [rows]: the step limit that each row would have alone

    def to(self, device: torch.device, **options: Any) -> "Batch":
        """Lightning calls this on every batch. Batches are made on their device, and never move."""
        if self.noise.keys.device.type != device.type:
            raise RuntimeError(f"this batch was made on {self.noise.keys.device}, not on {device}")
        return self

    def repeat(self, task: Task, times: int) -> "Batch":
        """Each instance in `times` rows side by side, with noise of their own, and one id."""
        if times == 1:
            return self
        noise = self.noise.repeat(times)
        rows = torch.arange(len(noise.keys), device=noise.keys.device) // times
        limits = None if self.limits is None else self.limits[rows]
        return Batch(task.select(self.instances, rows), noise, self.ids, limits)


class NumberedIds(Sequence[str]):
    """The ids of generated instances. Making a list of them would take longer than a GPU's work."""

    def __init__(self, numbers: range, count: int) -> None:
        self.numbers, self.size = numbers, count

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return NumberedIds(self.numbers[at], self.size)
        return str(self.numbers[at] % self.size)

    def __iter__(self) -> Iterator[str]:
        return (str(number % self.size) for number in self.numbers)


@dataclass(frozen=True)
class Context:
    """What a run gives its solver or its objective besides the batch."""

    task: Task
    network: Policy | None = None
    sample: bool = False
    rollout: str = "auto"
    advance: Callable[[int], None] = lambda count: None  # slow solvers report instances done
    # In training, the share of it that is done, and the steps. Both are tensors without
    # dimensions, since a replayed graph would freeze a Python number.
    progress: Tensor | None = None
    step: Tensor | None = None

    @property
    def policy(self) -> Policy:
        if self.network is None:
            raise RuntimeError("this solver was given no policy: set its uses_policy")
        return self.network
