"""Sampled rollouts of the step loop, kept for learning."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from openlm.core.batch import Batch
from openlm.core.encoding import Encoded
from openlm.core.network import Output, Policy, as_sampled, scoring_samples, takes
from openlm.core.observation import Measured, Observation
from openlm.core.task import Task
from openlm.core.trees import map_tensors
from openlm.rollout.loop import decides_fast, fast_loop, step_loop
from openlm.rollout.step import Recorder
from openlm.rollout.tries import description_for

_BARRED = -1e30  # the logit of an operator that is not available


@dataclass(frozen=True)
class Trajectory:
    """Sampled rollouts, step by step: the `observations`, and the `operators` chosen on them.

    `reward_index` says which of a row's `rewards` each step earns, and `scores` are
    those of `Task.rollout_score`. The rollouts ended in `state`, and `description` is that of the
    instances, if the network encodes one.
    Finished rows go on being observed, so that every shape is [steps, rows, ...].
    """

    observations: list[Observation]
    operators: Tensor  # int64 [steps, rows]
    reward_index: Tensor  # int64 [steps, rows]: the reward that a step earns; -1 if it did not run
    rewards: Tensor  # float [rows, rewards]
    scores: Tensor  # float [rows]
    state: object = None
    description: object = None
    # The encoding that the choices were made with, until an evaluation has taken its gradient.
    _unused: list[tuple[Encoded, list[int]]] = field(default_factory=list, init=False, repr=False)

    @classmethod
    @torch.no_grad()
    def sample(
        cls, task: Task, policy: Policy, batch: Batch, rollout: str = "auto"
    ) -> "Trajectory":
        """Run `policy` on the instances of `batch`, sampling, and record every step of `task`.

        `rollout` is the setting of that name.
        """
        description = description_for(task, policy, batch)
        if description is None:
            with as_sampled(policy):
                return cls.recorded(task, batch, partial(step_loop, task, policy, batch, True))
        with scoring_samples(policy), torch.enable_grad():
            encoded = Encoded.of(policy, description)
        loop = fast_loop if decides_fast(task, policy, batch, rollout) else step_loop
        with as_sampled(policy):
            found = cls.recorded(
                task, batch, partial(loop, task, encoded, batch, True), description
            )
        found._unused.append((encoded, _versions(policy)))
        return found

    @classmethod
    def recorded(
        cls,
        task: Task,
        batch: Batch,
        play: Callable[[Recorder], object],
        description: object = None,
    ) -> "Trajectory":
        """The steps of `task` on `batch` that `play` reports, with the instances' `description`.

        `play` calls its argument at each step, and returns the final state.
        """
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

        state = play(record)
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
            state,
            description,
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

    def _encoded(self, policy: Policy) -> Encoded:
        if self._unused:
            encoded, versions = self._unused.pop()
            if encoded.network is policy and versions == _versions(policy):
                return encoded
        return Encoded.of(policy, self.description)

    def _evaluate(self, policy: Policy) -> Output:
        shape = self.operators.shape
        is_stepwise = takes(policy, "memory") or takes(policy, "edges")
        if self.description is not None:
            policy = self._encoded(policy)
        if isinstance(policy, Encoded) and not is_stepwise:
            # With the steps of a row side by side, so are all the states of an instance.
            by_row = map_tensors(
                lambda *each: torch.stack(each, 1).flatten(0, 1), *self.observations
            )
            logits, _, values = by_row.evaluate(policy)
            logits = logits.unflatten(0, shape[::-1]).transpose(0, 1)
            return Output(logits, None, None if values is None else values.view(shape[::-1]).T)
        if not is_stepwise:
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
        operators = self.operators[..., None]
        if logits.stride(0) >= logits.stride(1):
            return logits.log_softmax(-1).gather(2, operators)[..., 0]
        # They lie in memory by rows, and turning them would take longer than the rest.
        by_row = logits.transpose(0, 1).log_softmax(-1)
        return by_row.gather(2, operators.transpose(0, 1))[..., 0].T

    def entropy(self, log_probabilities: Tensor) -> Tensor:
        """The mean entropy of a step, estimated from the `log_probabilities` of sampled choices."""
        return -(log_probabilities.detach() * self.ran).sum() / self.ran.sum().clamp(min=1)


def _versions(network: Policy) -> list[int]:
    """They change whenever a weight is written to."""
    return [weight._version for weight in cast(nn.Module, network).parameters()]


@dataclass(frozen=True)
class WeightedTrajectory(Measured):
    trajectory: Trajectory
    weights: Tensor  # float [steps, rows]

    def figures(self, policy: Policy) -> dict[str, Tensor]:
        chosen = self.trajectory.log_probabilities(self.trajectory.evaluate(policy).logits)
        return {"loss": -(self.weights * chosen).sum(), "entropy": self.trajectory.entropy(chosen)}
