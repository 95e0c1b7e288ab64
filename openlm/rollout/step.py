"""One step of a rollout: observe, choose, apply (Algorithm 2)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from openlm.core.errors import InputError
from openlm.core.network import Memory, Policy
from openlm.core.observation import Observation
from openlm.core.task import Task
from openlm.core.trees import map_tensors, tensors

Recorder = Callable[[Observation, Tensor, Tensor | None], object]
HandRule = Callable[..., Tensor]  # from instances, a state and uniform numbers to operators


class Carry(NamedTuple):
    """What one step hands to the next."""

    state: object
    memory: Memory = None  # the network's
    steps_left: Tensor | None = None  # int64 [rows], where rows have limits of their own


@dataclass(frozen=True)
class Stepper:
    task: Task
    policy: Policy
    instances: object
    rule: HandRule | None = None  # it chooses in place of the policy, and observes nothing

    def running(self, carry: Carry) -> Tensor | None:
        running = self.task.running(self.instances, carry.state)
        if carry.steps_left is None:
            return running
        return carry.steps_left > 0 if running is None else running & (carry.steps_left > 0)

    def __call__(
        self, carry: Carry, uniform: Tensor | None, record: Recorder | None = None
    ) -> Carry:
        if self.rule is not None:
            return self.apply(carry, self.rule(self.instances, carry.state, uniform), None)
        observation = self.task.observe(self.instances, carry.state)
        operator, memory = observation.decide(self.policy, carry.memory, uniform)
        if record is not None:
            record(observation, operator, self.running(carry))
        return self.apply(carry, operator, memory)

    def apply(self, carry: Carry, operator: Tensor, memory: Memory) -> Carry:
        """A row that is past its own limit stays as it is."""
        if carry.steps_left is None:
            return Carry(self.task.apply(self.instances, carry.state, operator), memory)
        after = self.task.apply(self.instances, map_tensors(Tensor.clone, carry.state), operator)
        return Carry(_where(carry.steps_left > 0, after, carry.state), memory, carry.steps_left - 1)


class DifferentLimitsError(InputError):
    """Evaluation then splits the batch."""

    def __init__(self) -> None:
        super().__init__(
            "these instances have different step limits, and a row cannot be held at its own, as "
            "the state is not tensors of fixed shapes with rows first. If further steps change "
            "nothing, set ignores_padding"
        )


def _where(rows: Tensor, chosen: object, other: object) -> object:
    shapes = [[tensor.shape for tensor in tensors(state)] for state in (chosen, other)]
    if shapes[0] != shapes[1]:
        raise DifferentLimitsError

    def pick(new: Tensor, old: Tensor) -> Tensor:
        return torch.where(rows.view(-1, *[1] * (new.dim() - 1)), new, old) if new.dim() else new

    return map_tensors(pick, chosen, other)
