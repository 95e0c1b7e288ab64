"""Iterating the policy: it builds the routes of each cell, and then repairs part after part."""

from dataclasses import replace
from typing import cast

import torch
from torch import Tensor, nn

from openlm.core.batch import Batch, Context
from openlm.core.budget import Budget
from openlm.core.errors import InputError
from openlm.core.keys import Keys
from openlm.core.noise import Noise
from openlm.core.problem import with_fields
from openlm.problems.routes.instance import RoutingInstance
from openlm.rollout import rollout
from openlm.routing.cells import cells_of, routes_through
from openlm.routing.plan import Parts, Plan

PART = 48  # nodes
_PARTS_AT_ONCE, _CELLS_AT_ONCE = 24, 8
_TRIES = 16  # at each part or cell
_HOT, _COLD = 0.3, 0.03  # the temperature at the start and at the end, in units of the spacing


class Rerouting:
    """The `Improvable` of routes. Every link that it adds is one that the policy has chosen."""

    def __init__(self, context: Context, instance: RoutingInstance, key: Keys) -> None:
        """`context` has the task and the network. Without a start, the cells come first."""
        if instance.oversized_customer is not None:
            raise InputError("an instance has no solution, as a demand is above the capacity")
        self.context, self.parts_repaired = context, 0
        self.device = next(cast(nn.Module, context.policy).parameters()).device
        self._cells = cells_of(instance) if instance.start is None else []
        self.plan = Plan(instance, instance.start or routes_through(instance, self._cells), key)
        self._spacing = self.plan.spacing()

    @property
    def best_cost(self) -> float:
        return self.plan.best_cost

    @property
    def is_built(self) -> bool:
        return not self._cells

    def choose_parts(self, progress: float) -> Parts:
        if self.is_built:
            return self.plan.random_parts(_PARTS_AT_ONCE, PART)
        cells, self._cells = self._cells[:_CELLS_AT_ONCE], self._cells[_CELLS_AT_ONCE:]
        return self.plan.parts_of(cells)

    def repair(self, parts: Parts, budget: Budget) -> Tensor:
        """A cell is solved greedily from several starts. The tries at a part are sampled."""
        task = with_fields(self.context.task, starts=None if parts.are_cells else 1, symmetries=1)
        noise = Noise(torch.from_numpy(parts.keys).to(self.device))
        batch = Batch(self.plan.as_instances(parts, self.device), noise).repeat(task, _TRIES)
        visits: Tensor = rollout(
            replace(self.context, task=task, sample=not parts.are_cells), batch
        )
        return visits

    def keep(self, parts: Parts, repairs: Tensor, progress: float) -> None:
        self.parts_repaired += len(parts)
        temperature = self._spacing * _HOT * (_COLD / _HOT) ** progress
        self.plan.take(parts, repairs, 0.0 if parts.are_cells else temperature)
