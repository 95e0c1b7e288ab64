"""An objective with parameters: a policy gradient whose baseline is a small network of its own."""

from dataclasses import dataclass

from torch import Tensor, nn

import openlm
from openlm.rollout import Trajectory


@dataclass
class ActorCritic(openlm.Objective):
    width: int = 16

    def setup(self, task, network) -> None:
        """A module among the attributes is trained with the network, and saved in its ckpt."""
        features = task.network_shape[0]
        self.critic = nn.Sequential(
            nn.Linear(features, self.width), nn.ReLU(), nn.Linear(self.width, 1)
        )

    def __call__(self, context, batch) -> dict[str, Tensor]:
        trajectory = Trajectory.sample(context.task.for_training(), context.policy, batch)
        steps, rows = trajectory.operators.shape
        expected = self.critic(trajectory.joined.features).view(steps, rows, -1).mean(-1)
        surprise = (trajectory.by_step(trajectory.rewards) - expected) * trajectory.ran
        chances = trajectory.log_probabilities(trajectory.evaluate(context.policy).logits)
        error = surprise.square().mean()
        loss = error - (surprise.detach() * chances).mean()
        return {"loss": loss, "reward": trajectory.scores.mean(), "critic_error": error}
