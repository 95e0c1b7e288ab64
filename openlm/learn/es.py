"""`objective=es`: evolution strategies, which need no record of a rollout, however long it is."""

from dataclasses import dataclass
from typing import Annotated, cast

import torch
from torch import Tensor, distributed, nn
from torch.nn.utils import parameters_to_vector

from openlm.core import ranks
from openlm.core.batch import Batch, Context
from openlm.core.objective import Objective
from openlm.core.settings import Setting, check_settings
from openlm.rollout.episodes import score_population
from openlm.rollout.population import Population, trained_weights


@dataclass(frozen=True)
class Evolution(Objective):
    """Pairs of networks lie on opposite sides of the present one, about `sigma` a weight away.

    All run the same instances with the same noise, and are ranked on each. The gradient points to
    the better ones. DDP's ranks share the batch and divide the population.
    """

    pairs: Annotated[int, Setting("The pairs of networks in the population.", low=1)] = 8
    sigma: Annotated[float, Setting("The spread of each weight in the population.", low=1e-9)] = (
        0.05
    )
    tries: Annotated[int, Setting("The rollouts of each network on each instance.", low=1)] = 1

    uses_teacher = False
    shares_batches = True

    def __post_init__(self) -> None:
        check_settings(self, "objective")

    def __call__(self, context: Context, batch: Batch) -> dict[str, Tensor]:
        centre = parameters_to_vector(trained_weights(cast(nn.Module, context.policy)).values())
        # The directions follow from the batch, so there is no state to save.
        generator = torch.Generator().manual_seed(int(batch.noise.fork("directions").keys[0]))
        directions = torch.randn(self.pairs, len(centre), generator=generator).to(centre.device)
        members = centre.detach() + self.sigma * torch.cat([directions, -directions])
        scores = score_members(context, members, batch.repeat(context.task, self.tries))
        merit = centred_ranks(scores).mean(1)
        ascent = ((merit[: self.pairs] - merit[self.pairs :])[:, None] * directions).mean(
            0
        ) / self.sigma
        gain = (ascent * (centre - centre.detach())).sum()  # zero, with `ascent` as its gradient
        return {"loss": -scores.mean() - gain, "reward": scores.mean()}


@torch.no_grad()
def score_members(context: Context, members: Tensor, batch: Batch) -> Tensor:
    """[members, rows], of which this rank computes its share."""
    shared = distributed.is_available() and distributed.is_initialized()
    own = (
        slice(distributed.get_rank(), None, distributed.get_world_size()) if shared else slice(None)
    )
    networks = Population.like(cast(nn.Module, context.policy), members[own])
    scores = members.new_zeros(len(members), len(batch.noise.keys), dtype=torch.float64)
    if networks:
        scores[own] = score_population(context, networks, batch).to(scores)
    if shared:
        ranks.sum_over_ranks(scores)
    return scores


def centred_ranks(scores: Tensor) -> Tensor:
    """In each column, the share of members that are worse, less the share that are better."""
    columns = scores.T.contiguous()
    ordered = columns.sort(1).values
    worse, not_better = (
        torch.searchsorted(ordered, columns, right=right) for right in (False, True)
    )
    return (worse + not_better).T / len(scores) - 1
