"""The solvers of routes that take one instance at a time: the iterated policy, and baselines."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from openlm.core.batch import Batch, Context
from openlm.core.budget import Budget
from openlm.core.errors import InputError, import_extra
from openlm.core.improving import improve
from openlm.core.keys import Keys
from openlm.core.settings import Setting, check_settings
from openlm.core.solver import Solver
from openlm.core.task import Task
from openlm.problems.routes.instance import Routes, RoutingInstance, routes_of
from openlm.routing.batch import Instances
from openlm.routing.rerouting import Rerouting
from openlm.routing.task import Routing

_MOST_FOR_PYVRP = 5_000  # customers; it holds all their distances several times
_UNITS_ACROSS = 10_000  # PyVRP wants whole distances, so those that are not rounded are scaled

_TimeLimit = Annotated[
    float, Setting("The seconds for each instance, unless the command gives a limit.", low=0)
]


class OneByOne(Solver):
    takes_search_steps = False

    @property
    def makes_rollouts(self) -> bool:
        return False

    def check(self, task: Task) -> None:
        if not isinstance(task, Routing):
            raise InputError(f"solver={self.label} is for the built-in task=tsp and task=cvrp")

    def solve(self, context: Context[Routing], batch: Batch[Instances]) -> Tensor:
        once = batch.first_tries(context.task)
        keys, answers = once.noise.keys, []
        for row in range(len(keys)):
            instance = once.instances.instance(row, context.task.is_tour)
            routes: Routes = []
            if instance.oversized_customer is None:
                routes = self.routes(context, instance, keys[row : row + 1].cpu().numpy())
            answers.append(torch.tensor([0, *(node for x in routes for node in (*x, 0))]))
            context.advance(1)
        return pad_sequence(answers, True).repeat_interleave(batch.tries, 0).to(keys.device)

    @abstractmethod
    def routes(self, context: Context, instance: RoutingInstance, key: Keys) -> Routes: ...


class NearestNeighbour(OneByOne):
    """Go to the nearest customer that fits, and to the depot when none does."""

    @property
    def label(self) -> str:
        return "nearest"

    def routes(self, context: Context, instance: RoutingInstance, key: Keys) -> Routes:
        places, capacity = instance.points @ np.array([1, 1j]), instance.capacity or 0
        left = np.arange(1, instance.size)
        visits, room = [0], capacity
        while len(left):
            fitting = left[instance.demands[left] <= room]
            node = (
                fitting[abs(places[fitting] - places[visits[-1]]).argmin()] if len(fitting) else 0
            )
            left, room = left[left != node], room - instance.demands[node] if node else capacity
            visits.append(node)
        return routes_of(np.array(visits))


@dataclass
class Timed(OneByOne):
    time_limit: _TimeLimit = 1.0

    heeds_context_budget = True

    def __post_init__(self) -> None:
        check_settings(self, "solver")

    def budget(self, context: Context) -> Budget:
        return context.budget if context.budget.seconds is not None else Budget(self.time_limit)


@dataclass
class IteratedPolicy(Timed):
    """What `openlm solve` does with the policy, as a solver for `openlm evaluate`."""

    @property
    def label(self) -> str:
        return "rerouting"

    @property
    def uses_policy(self) -> bool:
        return True

    def check(self, task: Task) -> None:
        super().check(task)
        if isinstance(task, Routing) and (obstacle := task.obstacle_to_parts):
            raise InputError(f"solver=rerouting {obstacle}")

    def routes(self, context: Context, instance: RoutingInstance, key: Keys) -> Routes:
        budget = self.budget(context)
        answer = Rerouting(replace(context, rollout="auto"), instance, key)
        for _ in improve(answer, budget):
            pass
        return routes_of(answer.plan.best_visits())


@dataclass
class PyVRP(Timed):
    """The solver of Wouda, Lan and Kool, with its own settings. It needs the extra `pyvrp`."""

    def check(self, task: Task) -> None:
        super().check(task)
        import_extra("pyvrp", "pyvrp", "solver=pyvrp")

    def routes(self, context: Context, instance: RoutingInstance, key: Keys) -> Routes:
        import pyvrp

        if instance.size > _MOST_FOR_PYVRP + 1:
            raise InputError(f"solver=pyvrp takes at most {_MOST_FOR_PYVRP:,} customers")
        budget, distances = self.budget(context), whole_distances(instance)
        clients = [
            pyvrp.Client(location=node, delivery=[demand])
            for node, demand in enumerate(instance.demands.tolist()[1:], 1)
        ]
        fleet = 1 if instance.capacity is None else len(clients)
        data = pyvrp.ProblemData(
            locations=[pyvrp.Location(x, y) for x, y in instance.points.tolist()],
            clients=clients,
            depots=[pyvrp.Depot(location=0)],
            vehicle_types=[pyvrp.VehicleType(fleet, capacity=[instance.capacity or 1])],
            distance_matrices=[distances],
            duration_matrices=[np.zeros_like(distances)],
        )
        seed = int(key[0]) % 2**31
        found = pyvrp.solve(data, lambda cost: budget.is_spent, seed, collect_stats=False).best
        return [[1 + x.idx for x in route if x.is_client()] for route in found.routes()]


def whole_distances(instance: RoutingInstance) -> np.ndarray:
    """int64 [nodes, nodes]."""
    x, y = instance.points.T
    squares = (x[:, None] - x) ** 2 + (y[:, None] - y) ** 2
    if instance.rounding.sign:
        return instance.rounding.lengths(squares).astype(np.int64)
    return (_UNITS_ACROSS * np.sqrt(squares / (squares.max() or 1))).round().astype(np.int64)
