"""Rollouts of a policy: as a solver, and as experience to learn from."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from openlm.core.noise import Noise
from openlm.core.solver import Batch, Context, Solver
from openlm.core.task import Episodes, Examples, Observation, Policy, Task
from openlm.rollout.loop import rollout, step_loop


class PolicySolver(Solver):
    """The network alone: one rollout, with no search and no second try."""

    @property
    def label(self) -> str:
        return "policy"

    @property
    def uses_policy(self) -> bool:
        return True

    def solve(self, context: Context, batch: Batch) -> Any:
        self.note_path(context, batch)
        return rollout(context, batch.instances, batch.noise)


@torch.no_grad()
def explore(context: Context, instances: Any, noise: Noise) -> Episodes:
    """Sampled rollouts, with every choice kept for learning."""
    task, policy = context.task.for_training(), context.policy
    fast = task.rollout_path(context.rollout, instances, sample=True) != "step"
    episodes = task.explore(policy, instances, noise) if fast else None
    return episodes or _explore_by_steps(task, policy, instances, noise)


def _explore_by_steps(
    task: Task[Any, Any], policy: Policy, instances: Any, noise: Noise
) -> Episodes:
    steps: list[tuple[Observation, Tensor, Tensor]] = []
    everyone = torch.ones_like(noise.keys, dtype=torch.bool)

    def record(seen: Observation, operator: Tensor, running: Tensor | None) -> None:
        available = None if seen.available is None else seen.available.clone()
        went_on = everyone if running is None else running.clone()
        steps.append((Observation(seen.features.clone(), available), operator, went_on))

    state = step_loop(task, policy, instances, noise, sample=True, record=record)
    observations, operators, ran = zip(*steps, strict=True)
    seen, count = _concatenate(observations), len(everyone)
    # Finished rows are dropped once, here, as finding them stalls a GPU.
    if all(rows is everyone for rows in ran):
        kept = torch.arange(len(steps) * count, device=everyone.device)
    else:
        kept = torch.cat(ran).nonzero()[:, 0]
        available = None if seen.available is None else seen.available[kept]
        seen = Observation(seen.features[kept], available)
    choices = seen.features.shape[1] if seen.features.dim() == 3 else task.network_shape[1]
    chosen = one_hot(torch.cat(operators)[kept], choices)
    row, part = kept % count, kept // count // task.steps_per_part
    return Episodes(
        task.reward(instances, state).view(count, -1),
        lambda advantages: Examples(seen, chosen * advantages[row, part, None]),
    )


def _concatenate(observations: tuple[Observation, ...]) -> Observation:
    """Join steps, which may differ in their number of operators if they say which are available."""
    masks = [seen.available for seen in observations if seen.available is not None]
    features = [seen.features for seen in observations]
    if not masks:
        return Observation(torch.cat(features))
    most = max(mask.shape[1] for mask in masks)
    if features[0].dim() == 3:
        features = [pad(part, (0, 0, 0, most - part.shape[1])) for part in features]
    masks = [pad(mask, (0, most - mask.shape[1])) for mask in masks]
    return Observation(torch.cat(features), torch.cat(masks))
