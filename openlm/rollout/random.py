"""`solver=random`."""

import torch

from openlm.core.batch import Batch, Context
from openlm.core.errors import InputError
from openlm.core.network import build_network
from openlm.core.observation import RandomChoice
from openlm.core.solver import Solver
from openlm.networks.mlp import MLP
from openlm.rollout.loop import rollout

_SMALLEST = {"hidden_dim": 1, "depth": 1, "embedding_dim": None}


class Random(Solver):
    """At each step, every operator that is available is equally likely."""

    @property
    def makes_rollouts(self) -> bool:
        return True

    def solve(self, context: Context, batch: Batch) -> object:
        task = context.task
        if not task.samples_operators:
            return _by_observation(context, batch)
        # As a network whose weights are all zero, it takes a task's fast paths as any policy does.
        network = build_network(MLP, task.network_shape, _SMALLEST).to(batch.noise.keys.device)
        for weight in network.parameters():
            torch.nn.init.zeros_(weight)
        return rollout(Context(task, network, sample=True, rollout=context.rollout), batch)


def _by_observation(context: Context, batch: Batch) -> object:
    """For a task whose step is not one draw from the logits."""
    task, instances = context.task, batch.instances
    state = task.start(instances, batch.noise.fork("task"))
    for step in range(int(torch.as_tensor(task.step_limit(instances)).max())):
        observation = task.observe(instances, state)
        if not isinstance(observation, RandomChoice):
            raise InputError(f"task={task.name} does not say what a random operator is")
        state = task.apply(instances, state, observation.choose_at_random(batch.noise.fork(step)))
    return task.answers(instances, state)
