"""A task from outside the package: sort a list by swapping neighbours."""

from dataclasses import dataclass

import torch
from torch import Tensor

from openlm.noise import Noise
from openlm.tasks import Observation, Task, Verdicts


@dataclass(frozen=True)
class Lists:
    numbers: Tensor  # float32 [rows, length]


@dataclass(frozen=True)
class Sorting(Task[Lists, Tensor]):
    """The state is the order so far, int64 [rows, length]. Operator i swaps places i and i + 1."""

    name = "sorting"

    @property
    def network_shape(self) -> tuple[int, int]:
        return 1, 1  # one feature of a swap, and one score for it

    def generate(self, noise: Noise, length: int, density: float) -> Lists:
        return Lists(noise.uniform(length))

    def start(self, instances: Lists, noise: Noise) -> Tensor:
        rows, length = instances.numbers.shape
        return torch.arange(length, device=instances.numbers.device).repeat(rows, 1)

    def observe(self, instances: Lists, state: Tensor) -> Observation:
        return Observation(instances.numbers.gather(1, state).diff()[..., None])

    def apply(self, instances: Lists, state: Tensor, operator: Tensor) -> Tensor:
        pair = torch.stack([operator, operator + 1], 1)
        swapped = state.scatter(1, pair, state.gather(1, pair.flip(1)))
        return torch.where(self.running(instances, state)[:, None], swapped, state)

    def running(self, instances: Lists, state: Tensor) -> Tensor:
        return ~self.verify(instances, state).solved

    def step_limit(self, instances: Lists) -> int:
        length = instances.numbers.shape[1]
        return length * (length - 1) // 2

    def answers(self, instances: Lists, state: Tensor) -> Tensor:
        return state

    def verify(self, instances: Lists, answers: Tensor) -> Verdicts:
        return Verdicts((instances.numbers.gather(1, answers).diff() >= 0).all(1))

    def reward(self, instances: Lists, state: Tensor) -> Tensor:
        numbers = instances.numbers.gather(1, state)
        out_of_order = (numbers[:, :, None] > numbers[:, None, :]).triu()
        return -out_of_order.sum((1, 2)).float()
