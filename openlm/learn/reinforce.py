"""`objective=reinforce`."""

import logging
import re
from dataclasses import dataclass
from typing import Annotated, cast

from torch import Tensor

from openlm.core.batch import Batch, Context
from openlm.core.errors import InputError
from openlm.core.network import Network
from openlm.core.objective import Objective
from openlm.core.observation import figures_of
from openlm.core.settings import Setting, check_settings
from openlm.core.task import Task
from openlm.rollout import explore

log = logging.getLogger(__name__)


class PolicyGradient(Objective):
    uses_teacher = False

    def check(self, task: Task) -> None:
        if not task.samples_operators:
            raise InputError(
                f"task={task.name} draws no operators for a policy gradient to credit: use "
                "objective=es or cmaes, or imitation if it has a teacher"
            )

    def setup(self, task: Task, network: Network) -> None:
        if re.search(r"Dropout\d?d?\(p=0\.0*[1-9]|BatchNorm|dropout=", str(network)):
            log.info("A policy gradient runs dropout and batch normalisation in evaluation mode")


@dataclass(frozen=True)
class Reinforce(PolicyGradient):
    """REINFORCE. A try's baseline is the mean reward of the other tries at its instance."""

    tries: Annotated[
        int, Setting("The rollouts of each instance, which are one another's baseline.", low=2)
    ] = 32

    def __post_init__(self) -> None:
        check_settings(self, "objective")

    def __call__(self, context: Context, batch: Batch) -> dict[str, Tensor]:
        episodes = explore(context, batch.repeat(context.task, self.tries))
        rewards = episodes.rewards.unflatten(0, (-1, self.tries))
        reached = ~rewards.isnan()
        rewards = rewards.nan_to_num()
        others = (reached.sum(1, keepdim=True) - 1).clamp(min=1)
        advantages = (rewards - (rewards.sum(1, keepdim=True) - rewards) / others) * reached
        term = episodes.credit(advantages.flatten(0, 1) / len(episodes.rewards))
        return figures_of(term, context.policy) | {"reward": cast(Tensor, episodes.scores).mean()}
