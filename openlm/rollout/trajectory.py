"""Sampled rollouts of the step loop, kept for learning."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import pad

from openlm.core.batch import Batch
from openlm.core.network import Output, Policy, as_sampled, scoring_samples, takes
from openlm.core.observation import Observation
from openlm.core.task import Task
from openlm.core.trees import map_tensors
from openlm.rollout.loop import step_loop

_BARRED = -1e30  # the logit of an operator that is not available


@dataclass(frozen=True)
class Trajectory:
    """Sampled rollouts, step by step: the `observations`, and the `operators` chosen on them.

    `reward_index` says which of a row's `rewards` each step earns, and `scores` are
    those of `Task.rollout_score`.
    Finished rows go on being observed, so that every shape is [steps, rows, ...].
    """

    observations: list[Observation]
    operators: Tensor  # int64 [steps, rows]
    reward_index: Tensor  # int64 [steps, rows]: the reward that a step earns; -1 if it did not run
    rewards: Tensor  # float [rows, rewards]
    scores: Tensor  # float [rows]

    @classmethod
    @torch.no_grad()
    def sample(cls, task: Task, policy: Policy, batch: Batch) -> "Trajectory":
        """Run `policy` on the instances of `batch`, sampling, and record every step of `task`."""
        observations = []
        operators = []
        ran = []
        everyone = torch.ones_like(batch.noise.keys, dtype=torch.bool)

        def record(observation: Observation, operator: Tensor, running: Tensor | None) -> None:
            observations.append(
                map_tensors(Tensor.clone, observation)
            )  # `apply` may reuse the memory
            operators.append(operator)
            ran.append(everyone if running is None else running.clone())

        with as_sampled(policy):
            state = step_loop(task, policy, batch, sample=True, record=record)
        if not observations:  # a step that counts for nothing still gives the loss a gradient
            record(
                task.observe(batch.instances, state), torch.zeros_like(batch.noise.keys), ~everyone
            )
        steps = torch.arange(len(operators), device=everyone.device).repeat(len(everyone), 1)
        index = task.reward_index(batch.instances, steps).T.masked_fill(~torch.stack(ran), -1)
        rewards = task.reward(batch.instances, state).view(len(everyone), -1)
        if rewards.shape[1] == 1:  # every step earns it, though a base class may have had several
            index = index.clamp(max=0)
        return cls(
            observations,
            torch.stack(operators),
            index,
            rewards,
            task.rollout_score(batch.instances, state),
        )

    @property
    def ran(self) -> Tensor:
        """bool [steps, rows]."""
        return self.reward_index >= 0

    def by_step(self, per_reward: Tensor) -> Tensor:
        """[steps, rows]: each step's entry of `per_reward` [rows, rewards], or 0."""
        return torch.where(self.ran, per_reward.T.gather(0, self.reward_index.clamp(min=0)), 0)

    @cached_property
    def joined(self) -> Observation:
        """All steps as [steps x rows, ...]. Their operators may differ in number, given masks."""
        masks = [
            observation.available
            for observation in self.observations
            if observation.available is not None
        ]
        features = [observation.features for observation in self.observations]
        if not masks:
            return Observation(torch.cat(features))
        most = max(mask.shape[1] for mask in masks)
        if features[0].dim() == 3:
            features = [pad(step, (0, 0, 0, most - step.shape[1])) for step in features]
        masks = [pad(mask, (0, most - mask.shape[1])) for mask in masks]
        return Observation(torch.cat(features), torch.cat(masks))

    def evaluate(self, policy: Policy) -> Output:
        """The logits [steps, rows, operators] and any values of `policy`, with their gradients."""
        with scoring_samples(policy):
            return self._evaluate(policy)

    def _evaluate(self, policy: Policy) -> Output:
        shape = self.operators.shape
        if not (takes(policy, "memory") or takes(policy, "edges")):
            logits, _, values = self.joined.evaluate(policy)
            return Output(
                logits.unflatten(0, shape), None, None if values is None else values.view(shape)
            )
        outputs: list[Output] = []
        for observation in self.observations:
            outputs.append(observation.evaluate(policy, outputs[-1].memory if outputs else None))
        most = max(output.logits.shape[1] for output in outputs)
        logits = torch.stack(
            [pad(x.logits, (0, most - x.logits.shape[1]), value=_BARRED) for x in outputs]
        )
        by_step = [output.value for output in outputs if output.value is not None]
        return Output(logits, None, torch.stack(by_step).view(shape) if by_step else None)

    def log_probabilities(self, logits: Tensor) -> Tensor:
        """[steps, rows]: the log-probability under `logits` of each operator that was chosen."""
        return logits.log_softmax(-1).gather(2, self.operators[..., None])[..., 0]


@dataclass(frozen=True)
class WeightedTrajectory:
    trajectory: Trajectory
    weights: Tensor  # float [steps, rows]

    def loss(self, policy: Policy) -> Tensor:
        logits = self.trajectory.evaluate(policy).logits
        return -(self.weights * self.trajectory.log_probabilities(logits)).sum()
