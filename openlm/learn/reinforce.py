"""`objective=reinforce`."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from openlm.core.batch import Batch, Context
from openlm.core.errors import InputError, check_int
from openlm.core.objective import Objective
from openlm.core.task import Task
from openlm.rollout import explore


class PolicyGradient(Objective):
    uses_teacher = False

    def check(self, task: Task[Any, Any]) -> None:
        if not task.samples_operators:
            raise InputError(
                f"task={task.name} draws no operators for a policy gradient to credit: use "
                "objective=imitation or es"
            )


@dataclass(frozen=True)
class Reinforce(PolicyGradient):
    """REINFORCE. A try's baseline is the mean reward of the other tries at its instance."""

    tries: int = 32

    def __post_init__(self) -> None:
        check_int("objective.tries", self.tries, 2)

    def __call__(self, context: Context, batch: Batch) -> dict[str, Tensor]:
        episodes: Any = explore(context, batch.repeat(context.task, self.tries))
        rewards = episodes.rewards.unflatten(0, (-1, self.tries))
        reached = ~rewards.isnan()
        rewards = rewards.nan_to_num()
        others = (reached.sum(1, keepdim=True) - 1).clamp(min=1)
        advantages = (rewards - (rewards.sum(1, keepdim=True) - rewards) / others) * reached
        term = episodes.credit(advantages.flatten(0, 1) / len(episodes.rewards))
        return {"loss": term.loss(context.policy), "reward": episodes.scores.mean()}
