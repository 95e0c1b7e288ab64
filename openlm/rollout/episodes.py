"""Experience to learn from, by the task's faster path where it has one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from openlm.core.abilities import FastRollout
from openlm.core.batch import Batch, Context
from openlm.core.defaults import total_reward
from openlm.core.network import Policy, as_sampled, scoring_samples
from openlm.core.observation import Episodes, LossTerm, Measured, figures_of
from openlm.core.overrides import REWARD_METHODS, STEP_METHODS, is_overridden
from openlm.rollout.loop import choose_path, step_loop, to_logits
from openlm.rollout.population import Population
from openlm.rollout.trajectory import Trajectory, WeightedTrajectory


@torch.no_grad()
def explore(context: Context, batch: Batch) -> Episodes:
    """Sampled rollouts of the policy in `context` on `batch`, with every choice kept.

    They run on the task's training form, `Task.for_training`. The result's `scores` is set.
    """
    task = context.task.for_training()
    if episodes := _fast_episodes(replace(context, task=task), batch):
        return episodes
    trajectory = Trajectory.sample(task, context.policy, batch, context.rollout)
    return Episodes(
        trajectory.rewards,
        lambda advantages: WeightedTrajectory(trajectory, trajectory.by_step(advantages)),
        trajectory.scores,
    )


@torch.no_grad()
def score_population(context: Context, policies: Sequence[Policy], batch: Batch) -> Tensor:
    """float [policies, rows]: each policy's sampled rollouts, on the same noise, with no record."""
    task = context.task.for_training()
    context = replace(context, task=task, network=policies[0])
    if isinstance(task, FastRollout) and _may_take(context, batch, "score_population"):
        adapted = (
            replace(policies, adapt=to_logits)
            if isinstance(policies, Population)
            else list(map(to_logits, policies))
        )
        scores = task.score_population(adapted, batch.instances, batch.noise)
        if scores is not None:
            return scores

    def score(policy: Policy) -> Tensor:
        episodes = _fast_episodes(replace(context, network=policy), batch)
        if episodes is not None and episodes.scores is not None:
            return episodes.scores
        return task.rollout_score(batch.instances, step_loop(task, policy, batch, sample=True))

    return torch.stack(list(map(score, policies)))


def _may_take(context: Context, batch: Batch, shortcut: str) -> bool:
    if not is_overridden(type(context.task), FastRollout, shortcut):
        return False
    replaced = (*STEP_METHODS, *REWARD_METHODS)
    return choose_path(context, batch.instances, True, shortcut, replaced) != "step"


def _fast_episodes(context: Context, batch: Batch) -> Episodes | None:
    task = context.task
    if not isinstance(task, FastRollout) or not _may_take(context, batch, "explore"):
        return None
    with as_sampled(context.policy):
        found = task.explore(to_logits(context.policy), batch.instances, batch.noise)
    if found is None:
        return None
    scores = total_reward(context.task, found.rewards) if found.scores is None else found.scores
    return Episodes(found.rewards, lambda advantages: _AsSampled(found.credit(advantages)), scores)


@dataclass(frozen=True)
class _AsSampled(Measured):
    term: LossTerm

    def figures(self, policy: Policy) -> dict[str, Tensor]:
        with scoring_samples(policy):
            return figures_of(self.term, policy)
