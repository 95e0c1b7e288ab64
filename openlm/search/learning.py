"""What a search policy learns from: rewards, scores, and the kernels' episodes."""

from collections.abc import Sequence

import torch
from torch import Tensor

from openlm.core.network import Policy
from openlm.core.noise import Noise
from openlm.core.observation import Episodes, Examples
from openlm.problems.search_settings import SearchSettings
from openlm.search import engine
from openlm.search.problems import NogoodBatch, allowed_steps, options_of

_HORIZON = 25  # steps over which a reward fades by a factor of e
_LEFTOVER = 0.05


def discounted_returns(
    steps: Tensor, violated: Tensor, limits: Tensor, steps_per_reward: int
) -> Tensor:
    """1 for a solution, discounted by the steps from each reward's first step to the end.

    A step has next to no bearing on what happens a hundred steps later, so the discount takes most
    of the noise out of the gradient. The small cost of the nogoods that are still `violated` ranks
    failed tries, and so starts learning while none succeeds.
    """
    firsts = torch.arange(0, max(1, int(limits.max())), steps_per_reward, device=steps.device)
    to_go = steps[:, None] - firsts
    outcome = (violated == 0).float() - _LEFTOVER * violated.log1p()
    return torch.where(to_go > 0, outcome[:, None] * (-to_go / _HORIZON).exp(), torch.nan)


def search_score(steps: Tensor, violated: Tensor) -> Tensor:
    """Any solution is better than none. Sooner is better, and so is leaving fewer nogoods."""
    return -(steps.double().log1p() + violated.double().log1p()).float()


def explore_in_kernel(
    task: SearchSettings,
    network: Policy,
    problems: NogoodBatch,
    noise: Noise,
    steps_per_reward: int,
) -> Episodes:
    options = options_of(task, problems)
    answers, observation, chosen = engine.search_and_record(problems, options, network, noise)
    steps, best, last = (x.to(problems.device) for x in (answers.steps, answers.best, answers.last))

    def credit(advantages: Tensor) -> Examples:
        row = torch.repeat_interleave(steps)
        step = torch.arange(len(row), device=row.device) - (steps.cumsum(0) - steps)[row]
        weights = advantages[row, step // steps_per_reward]
        return Examples.of_choices(observation, chosen, weights, observation.features.shape[1])

    rewards = discounted_returns(steps, last, allowed_steps(task, problems), steps_per_reward)
    return Episodes(rewards, credit, search_score(steps, best))


def score_in_kernel(
    task: SearchSettings, networks: Sequence[Policy], problems: NogoodBatch, noise: Noise
) -> Tensor:
    """float [networks, rows]: every network searches every problem, with the same noise."""
    rows = torch.arange(len(problems), device=problems.device).repeat(len(networks))
    options = options_of(task, problems[rows])
    answers = engine.search(problems[rows], options, networks, noise.select(rows))
    return search_score(answers.steps, answers.best).view(len(networks), -1)
