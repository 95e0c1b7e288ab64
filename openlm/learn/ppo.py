"""`objective=ppo`: proximal policy optimisation, with a critic and generalised advantages."""

import copy
from dataclasses import dataclass, replace
from typing import Annotated, cast

import torch
from torch import Tensor, nn

from openlm.core.batch import Batch, Context
from openlm.core.network import Network, Policy
from openlm.core.settings import Setting, check_settings
from openlm.core.task import Task
from openlm.learn.reinforce import PolicyGradient
from openlm.networks.mlp import MLP
from openlm.rollout import Trajectory


class Critic(nn.Module):
    """For a network without a value head. It sees what the policy sees, and the step's number."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.mlp = MLP(features + 1, 1, width, depth=2, embedding_dim=None)

    def forward(self, trajectory: Trajectory) -> Tensor:
        """[steps, rows]. Where operators have features of their own, it is the mean over them."""
        (steps, rows) = trajectory.operators.shape
        observation = trajectory.joined
        features = observation.features.view(steps, rows, -1, observation.features.shape[-1])
        time = torch.arange(steps, device=features.device).log1p().view(-1, 1, 1, 1) / 4
        values = self.mlp(torch.cat([features, time.expand(*features.shape[:3], 1)], -1))[..., 0]
        if observation.available is None or observation.features.dim() == 2:
            return values.mean(-1)
        available = observation.available.view(values.shape)
        return (values * available).sum(-1) / available.sum(-1)


@dataclass(frozen=True)
class _Experience:
    trajectory: Trajectory
    log_probabilities: Tensor  # all three are [steps, rows]
    advantages: Tensor
    returns: Tensor


@dataclass
class PPO(PolicyGradient):
    """An epoch is one training step, so `epochs` steps in a row learn from the same rollouts.

    The networks that made those rollouts are saved too, so a resumed run can make them again.
    """

    epochs: Annotated[
        int, Setting("The training steps that learn from one batch of rollouts.", low=1)
    ] = 4
    tries: Annotated[int, Setting("The rollouts of each instance.", low=1)] = 1
    clip: Annotated[float, Setting("How far a probability's ratio may move from 1.", low=0)] = 0.2
    discount: Annotated[float, Setting("The discount of each step.", low=0, high=1)] = 1.0
    gae_lambda: Annotated[
        float, Setting("The decay of the generalised advantages.", low=0, high=1)
    ] = 0.95
    value_weight: Annotated[
        float, Setting("The weight of the critic's error in the loss.", low=0)
    ] = 0.5
    entropy_weight: Annotated[
        float, Setting("The weight of the policy's entropy in the loss.", low=0)
    ] = 0.0
    critic_dim: Annotated[
        int, Setting("The critic's width, for a network without a value head.", low=1)
    ] = 32

    def __post_init__(self) -> None:
        check_settings(self, "objective")

    @property
    def steps_per_batch(self) -> int:
        return self.epochs

    def setup(self, task: Task, network: Network) -> None:
        super().setup(task, network)
        self.critic = Critic(task.network_shape[0], self.critic_dim)
        self.old_policy = copy.deepcopy(network).requires_grad_(False)
        self.old_critic = copy.deepcopy(self.critic).requires_grad_(False)
        self._experience: dict[int, _Experience] = {}  # by batch, as gradients may be accumulated
        self._renewed_at: int | None = None

    def __call__(self, context: Context, batch: Batch) -> dict[str, Tensor]:
        if context.step is None or int(context.step) % self.epochs == 0:
            self._renew(
                cast(nn.Module, context.policy), None if context.step is None else int(context.step)
            )
        key = int(batch.noise.keys[0])
        if key not in self._experience:
            self._experience[key] = self._collect(context, batch)
        old = self._experience[key]

        logits, values = self._evaluate(old.trajectory, context.policy, self.critic)
        ratio = (old.trajectory.log_probabilities(logits) - old.log_probabilities).exp()
        clipped = ratio.clamp(1 - self.clip, 1 + self.clip)
        gain = _mean(
            torch.minimum(ratio * old.advantages, clipped * old.advantages), old.trajectory.ran
        )
        error = _mean((values - old.returns) ** 2, old.trajectory.ran)
        entropy = _mean(-(logits.softmax(-1) * logits.log_softmax(-1)).sum(-1), old.trajectory.ran)
        return {
            "loss": self.value_weight * error - gain - self.entropy_weight * entropy,
            "reward": old.trajectory.scores.mean(),
            "value_loss": error.detach(),
            "entropy": entropy.detach(),
        }

    def _renew(self, policy: nn.Module, step: int | None) -> None:
        self.old_policy.load_state_dict(policy.state_dict())
        self.old_critic.load_state_dict(self.critic.state_dict())
        if step is None or step != self._renewed_at:
            self._experience.clear()
        self._renewed_at = step

    @torch.no_grad()
    def _collect(self, context: Context, batch: Batch) -> _Experience:
        policy, tried = self.old_policy.eval(), batch.repeat(context.task, self.tries)
        trajectory = Trajectory.sample(context.task.for_training(), policy, tried, context.rollout)
        logits, values = self._evaluate(trajectory, policy, self.old_critic)
        if trajectory.description is not None and self.tries > 1:
            # A critic of the state's features cannot tell how hard the instance is. Its tries can.
            rewards = trajectory.rewards.unflatten(0, (-1, self.tries))
            leads = (rewards - rewards.nanmean(1, keepdim=True)).flatten(0, 1)
            trajectory = replace(trajectory, rewards=leads)
        advantages = generalised_advantages(trajectory, values, self.discount, self.gae_lambda)
        centred = advantages - _mean(advantages, trajectory.ran)
        scaled = centred / (_mean(centred**2, trajectory.ran).sqrt() + 1e-8)
        return _Experience(
            trajectory, trajectory.log_probabilities(logits), scaled, advantages + values
        )

    def _evaluate(
        self, trajectory: Trajectory, policy: Policy, critic: Critic
    ) -> tuple[Tensor, Tensor]:
        logits, _, values = trajectory.evaluate(policy)
        if values is None:
            return logits, critic(trajectory)
        # DDP wants a gradient for every parameter.
        return logits, values + 0 * sum(weight.sum() for weight in critic.parameters())


def generalised_advantages(
    trajectory: Trajectory, values: Tensor, discount: float, decay: float
) -> Tensor:
    """[steps, rows]. The steps that earn one reward are an episode, which is paid at its end."""
    index = trajectory.reward_index
    goes_on = torch.cat([index[1:] == index[:-1], torch.zeros_like(trajectory.ran[:1])])
    paid = trajectory.by_step(trajectory.rewards.nan_to_num())
    advantages = (
        torch.where(goes_on, discount * values.roll(-1, 0), paid) - values
    ) * trajectory.ran
    carried = goes_on * (discount * decay)
    for step in reversed(range(len(index) - 1)):
        advantages[step].addcmul_(carried[step], advantages[step + 1])
    return advantages


def _mean(values: Tensor, ran: Tensor) -> Tensor:
    return torch.where(ran, values, 0).sum() / ran.sum().clamp(min=1)
