"""`objective=cmaes`: evolution that also learns in which directions to look, for few weights."""

from dataclasses import dataclass
from typing import Annotated, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from openlm.core.batch import Batch, Context
from openlm.core.errors import InputError
from openlm.core.network import Network
from openlm.core.objective import Objective
from openlm.core.settings import Setting, check_settings
from openlm.core.task import Task
from openlm.learn.es import centred_ranks, score_members
from openlm.rollout.population import trained_weights

_MOST_WEIGHTS = 1000  # the covariance has their square, and each step factorises it


@dataclass
class CMAES(Objective):
    """Hansen's CMA-ES, from the `cmaes` library. A step is one generation.

    All members run the same instances with the same noise, and are ranked on each. The objective
    sets the network's weights itself, so the optimiser's settings have no effect.
    """

    population: Annotated[int, Setting("The networks in each generation.", low=4)] = 12
    sigma: Annotated[
        float, Setting("The spread of each weight in the first generation.", low=1e-9)
    ] = 0.3
    tries: Annotated[int, Setting("The rollouts of each network on each instance.", low=1)] = 1
    averaged: Annotated[
        float,
        Setting(
            "The network has the mean weights of this share of the generations so far, the latest.",
            low=0,
            high=1,
        ),
    ] = 0.25

    uses_teacher = False
    shares_batches = True
    sets_weights = True

    def __post_init__(self) -> None:
        check_settings(self, "objective")

    def setup(self, task: Task, network: Network) -> None:
        count = sum(weight.numel() for weight in trained_weights(network).values())
        if count > _MOST_WEIGHTS:
            raise InputError(
                f"objective=cmaes takes at most {_MOST_WEIGHTS:,} weights, and this network has "
                f"{count:,}: choose a smaller one, or objective=es"
            )
        self.evolution = _Generations(self.population, self.sigma)

    def __call__(self, context: Context, batch: Batch) -> dict[str, Tensor]:
        weights = list(trained_weights(cast(nn.Module, context.policy)).values())
        present = parameters_to_vector(weights).detach()
        seed = int(batch.noise.fork("directions").keys[0]) % 2**32
        members = self.evolution.draw(present, seed)
        scores = score_members(context, members.to(present), batch.repeat(context.task, self.tries))
        self.evolution.add(members, centred_ranks(scores).mean(1))
        means = self.evolution.means
        latest = np.mean(means[-max(1, round(self.averaged * len(means))) :], 0)
        parts = torch.from_numpy(latest).split([weight.numel() for weight in weights])
        with torch.no_grad():
            for weight, part in zip(weights, parts, strict=True):
                weight.copy_(part.view_as(weight))
        no_gradient = 0 * parameters_to_vector(weights).sum()  # Lightning calls `backward`
        return {"loss": no_gradient - scores.mean(), "reward": scores.mean()}


class _Generations(nn.Module):
    """The library's optimiser, and all that it has been told.

    A ckpt holds the latter, as tensors. Telling it all again restores the optimiser exactly,
    whatever the library keeps in private.
    """

    def __init__(self, population: int, sigma: float) -> None:
        super().__init__()
        self._population = population
        self._sigma = sigma
        self._first: Tensor | None = None
        self._members: list[Tensor] = []
        self._merits: list[Tensor] = []
        self.means: list[NDArray[np.float64]] = []  # after each generation

    def _begin(self, weights: Tensor) -> None:
        from cmaes import CMA  # it imports SciPy's statistics, which is slow

        self._first = weights.cpu().double()
        self._members, self._merits, self.means = [], [], []
        self._cma = CMA(self._first.numpy().copy(), self._sigma, population_size=self._population)

    def draw(self, weights: Tensor, seed: int) -> Tensor:
        """float64 [population, weights]. The first generation lies around `weights`."""
        if self._first is None:
            self._begin(weights)
        self._cma.reseed_rng(seed)
        return torch.from_numpy(np.array([self._cma.ask() for _ in range(self._population)]))

    def add(self, members: Tensor, merits: Tensor) -> None:
        self._members.append(members)
        self._merits.append(merits.cpu())
        self._cma.tell(list(zip(members.numpy(), (-merits).tolist(), strict=True)))
        self.means.append(self._cma.mean.copy())

    def get_extra_state(self) -> dict[str, Tensor]:
        if self._first is None or not self._members:
            return {}
        members, merits = torch.stack(self._members), torch.stack(self._merits)
        return {"first": self._first, "members": members, "merits": merits}

    def set_extra_state(self, state: dict[str, Tensor]) -> None:
        if state:
            self._begin(state["first"])
            for members, merits in zip(state["members"].cpu(), state["merits"], strict=True):
                self.add(members, merits)
