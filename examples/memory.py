"""A network with a memory, and a task that cannot be solved without one."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

import openlm
from openlm.tasks import Observation, Verdicts


class Recurrent(openlm.Network):
    name = "recurrent"

    def __init__(self, features: int, outputs: int, width: int = 16) -> None:
        super().__init__()
        self.cell, self.head = nn.GRUCell(features, width), nn.Linear(width, outputs)

    def forward(self, features: Tensor, memory: Tensor | None = None) -> openlm.Output:
        """`memory` is what this returned a step earlier, and None at the first step."""
        memory = self.cell(features, memory)
        return openlm.Output(self.head(memory), memory)


@dataclass(frozen=True)
class Recall(openlm.Task):
    """A bit is shown at the first step only. The last operator must repeat it.

    An instance is what each step shows. The state is the step's number and the last operator.
    """

    name = "recall"
    network_shape = (1, 2)

    def generate(self, noise, length, density):
        signs = (noise.uniform(length) < 0.5) * 2.0 - 1
        return signs * (torch.arange(length, device=signs.device) == 0)

    def start(self, instances, noise):
        return torch.zeros(2, len(instances), dtype=torch.int64, device=instances.device).unbind()

    def observe(self, instances, state):
        return Observation(instances.gather(1, state[0][:, None]))

    def apply(self, instances, state, operator):
        return state[0] + 1, operator

    def step_limit(self, instances):
        return instances.shape[1]

    def answers(self, instances, state):
        return state[1]

    def verify(self, instances, answers):
        return Verdicts(answers == (instances[:, 0] > 0))


if __name__ == "__main__":
    for network in (Recurrent, "mlp_32"):
        policy = openlm.train(Recall(), network=network, length=4, steps=60, lr=0.02)
        print(policy.network.name, openlm.evaluate(policy, length=4)["test/solved_rate"])
