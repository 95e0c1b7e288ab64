"""How a policy learns: by imitating a teacher, or from rewards alone."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from openlm.core.errors import InputError, check_int
from openlm.core.solver import Batch, Context
from openlm.core.task import Examples, Policy, Task
from openlm.rollout.explore import explore


def weighted_loss(policy: Policy, examples: Examples) -> Tensor:
    return -(examples.weights * examples.observation.logits(policy).log_softmax(-1)).sum()


class Objective(ABC):
    def check(self, task: Task[Any, Any]) -> None:
        """Refuse a task that cannot be learned this way."""
        return

    @abstractmethod
    def __call__(self, context: Context, batch: Batch) -> dict[str, Tensor]:
        """The batch's "loss", and any other scalars worth a curve."""


@dataclass(frozen=True)
class Imitation(Objective):
    """Cross-entropy against the task's teacher (Algorithm 1)."""

    def check(self, task: Task[Any, Any]) -> None:
        if type(task).demonstrate is Task.demonstrate:
            raise InputError(f"task={task.name} has no teacher: use objective=reinforce")

    def __call__(self, context: Context, batch: Batch) -> dict[str, Tensor]:
        return {"loss": weighted_loss(context.policy, context.task.demonstrate(batch.instances))}


@dataclass(frozen=True)
class Reinforce(Objective):
    """REINFORCE. A try's baseline is the mean reward of the other tries at its instance."""

    tries: int = 32

    def __post_init__(self) -> None:
        check_int("objective.tries", self.tries, 2)

    def __call__(self, context: Context, batch: Batch) -> dict[str, Tensor]:
        batch = batch.repeat(context.task, self.tries)
        episodes = explore(context, batch.instances, batch.noise)
        rewards = episodes.rewards.unflatten(0, (-1, self.tries))
        reached, rewards = ~rewards.isnan(), rewards.nan_to_num()
        others = (reached.sum(1, keepdim=True) - 1).clamp(min=1)
        advantages = (rewards - (rewards.sum(1, keepdim=True) - rewards) / others) * reached
        examples = episodes.credit(advantages.flatten(0, 1) / len(episodes.rewards))
        return {"loss": weighted_loss(context.policy, examples), "reward": rewards.sum(-1).mean()}
