"""How a beam ranks the children of its states before it makes them."""

import math
from dataclasses import dataclass, replace
from typing import Protocol

from torch import Tensor

from openlm.core.encoding import Encoded
from openlm.core.errors import InputError
from openlm.core.network import Memory, Policy
from openlm.core.task import Task


class Ranking(Protocol):
    def __call__(
        self, instances: object, state: object, memory: Memory, merit: Tensor, owner: Tensor
    ) -> tuple[Tensor, Memory]:
        """float [rows, operators]: each child's merit, or minus infinity if there is no such child.

        `merit` [rows] is what these states were given as children, and `owner` numbers their
        instances. The memory is for the next step.
        """
        ...


@dataclass(frozen=True)
class PolicyRanking:
    """A child's merit is its operator's log-probability, plus a measure of its parent.

    That is the log-probability of the path to the parent, or the parent's weighted value. Either
    way the network runs once for each parent, and not once for each child.
    """

    task: Task
    policy: Policy
    value_weight: float | None  # None ranks by the path's probability
    needs_value: bool = False  # if false, so does a network without a value head

    def __call__(
        self, instances: object, state: object, memory: Memory, merit: Tensor, owner: Tensor
    ) -> tuple[Tensor, Memory]:
        observation, policy = self.task.observe(instances, state), self.policy
        if isinstance(policy, Encoded):
            policy = replace(policy, owner=owner)
        logits, memory, value = observation.evaluate(policy, memory)
        if value is None and self.needs_value:
            raise InputError("solver.rank=value needs a network with a value head, as residual has")
        if value is not None and self.value_weight is not None:
            # A network that scores each operator on its own gives a value with each.
            merit = self.value_weight * value.float().reshape(len(merit), -1).mean(1)
        merits = merit[:, None] + logits.log_softmax(1)
        if observation.available is not None:
            merits.masked_fill_(~observation.available, -math.inf)
        return merits, memory
