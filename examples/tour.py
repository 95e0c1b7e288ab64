"""A task that minimises a cost: a short round trip through points in a square."""

from dataclasses import dataclass

import torch
from torch import Tensor

import openlm
from openlm.tasks import Observation, Verdicts


@dataclass(frozen=True)
class TourVerdicts(Verdicts):
    length: Tensor


class TourLength(openlm.Mean):
    """Reports, sweepers and best.ckpt go by these three."""

    label = "length of the tour"
    bounds = (0, None)
    higher_is_better = False

    def measure(self, verdicts: TourVerdicts) -> Tensor:
        return verdicts.length


@dataclass(frozen=True)
class Tour(openlm.Task):
    """Instances are points [rows, length, 2]. The state is each point's turn in the tour, or -1."""

    name = "tour"
    headline = "tour_length"
    network_shape = (2, 1)  # two features of each point, and one score for it

    def generate(self, noise, length, density):
        return noise.uniform(2 * length).view(-1, length, 2)

    def start(self, instances, noise):
        points = torch.arange(instances.shape[1], device=instances.device)
        return torch.where(points == 0, 0, -1).repeat(len(instances), 1)

    def observe(self, instances, state):
        here = instances.take_along_dim(state.argmax(1).view(-1, 1, 1), 1)
        near, home = ((instances - point).norm(dim=-1) for point in (here, instances[:, :1]))
        return Observation(10 * torch.stack([near, home], -1), available=state < 0)

    def apply(self, instances, state, operator):
        return state.scatter(1, operator[:, None], state.amax(1, keepdim=True) + 1)

    def step_limit(self, instances):
        return instances.shape[1] - 1

    def answers(self, instances, state):
        return state.argsort(dim=1, stable=True)

    def verify(self, instances, answers):
        points = instances.take_along_dim(answers[..., None], 1)
        visits_all = (answers.sort().values.diff() == 1).all(1)
        return TourVerdicts(visits_all, (points - points.roll(1, 1)).norm(dim=-1).sum(1))

    def reward(self, instances, state):
        return -self.verify(instances, self.answers(instances, state)).length

    def metrics(self):
        return {"tour_length": TourLength()}
