"""How a policy learns: by imitating a teacher, or from rewards alone."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from openlm.errors import check_int
from openlm.rollout import explore
from openlm.tasks.base import Examples, Policy
from openlm.tasks.solver import Batch, Context


def weighted_loss(policy: Policy, examples: Examples) -> Tensor:
    return -(examples.weights * examples.observation.logits(policy).log_softmax(-1)).sum()


class Objective(ABC):
    @abstractmethod
    def __call__(self, context: Context, batch: Batch) -> dict[str, Tensor]:
        """The batch's "loss", and any other scalars worth a curve."""


@dataclass(frozen=True)
class Imitation(Objective):
    """Cross-entropy against the task's teacher (Algorithm 1)."""

    def __call__(self, context: Context, batch: Batch) -> dict[str, Tensor]:
        return {"loss": weighted_loss(context.policy, context.task.demonstrate(batch.instances))}


@dataclass(frozen=True)
class Reinforce(Objective):
    """REINFORCE. A try's baseline is the mean reward of the other tries at its instance."""

    tries: int = 8

    def __post_init__(self) -> None:
        check_int("objective.tries", self.tries, 2)

    def __call__(self, context: Context, batch: Batch) -> dict[str, Tensor]:
        noise = batch.noise.repeat(self.tries)
        rows = torch.arange(len(noise.keys), device=noise.keys.device) // self.tries
        episodes = explore(context, context.task.select(batch.instances, rows), noise)
        rewards = episodes.rewards.unflatten(0, (-1, self.tries))
        others = (rewards.sum(1, keepdim=True) - rewards) / (self.tries - 1)
        examples = episodes.credit((rewards - others).flatten(0, 1) / len(rows))
        return {"loss": weighted_loss(context.policy, examples), "reward": rewards.sum(-1).mean()}
