"""One routing instance, and the exact check of an answer to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Routes = Sequence[Sequence[int]]  # the customers of each route in turn, with no depot


class Rounding(NamedTuple):
    """A distance is sign x floor(sign x sqrt(its square / divisor) + offset).

    With a sign of 0 it is not rounded.
    """

    sign: float = 0.0
    offset: float = 0.0
    divisor: float = 1.0

    def lengths(self, squares: NDArray[np.float64]) -> NDArray[np.float64]:
        exact = np.sqrt(squares / self.divisor)
        return self.sign * np.floor(self.sign * exact + self.offset) if self.sign else exact


# By TSPLIB's EDGE_WEIGHT_TYPE. EXACT_2D counts thousandths, as `vrplib` does.
ROUNDINGS = {
    "EUC_2D": Rounding(1.0, 0.5),
    "FLOOR_2D": Rounding(1.0),
    "CEIL_2D": Rounding(-1.0),
    "ATT": Rounding(-1.0, divisor=10.0),
    "EXACT_2D": Rounding(1.0, 0.5, divisor=1e-6),
}


@dataclass(frozen=True)
class RoutingInstance:
    """Node 0 is the depot, and the others are the customers."""

    points: NDArray[np.float64]  # [nodes, 2]
    demands: NDArray[np.int64]  # [nodes]
    capacity: int | None  # None for a tour, which is a single route
    rounding: Rounding
    start: Routes | None = None  # a solution to improve on

    @property
    def size(self) -> int:
        return len(self.points)

    @property
    def oversized_customer(self) -> int | None:
        """One that no vehicle can serve, so that there is no solution."""
        largest = int(self.demands.argmax())
        fits = self.capacity is None or self.demands[largest] <= self.capacity
        return None if fits else largest

    def cost_of(self, routes: Routes) -> int | float:
        path = self.points[[0, *(node for route in routes for node in (*route, 0))]]
        total = self.rounding.lengths((np.diff(path, axis=0) ** 2).sum(1)).sum()
        return int(total) if self.rounding.sign else float(total)

    def fault_of(self, routes: Routes) -> str | None:
        """Why the routes are no solution, or None if they are one."""
        visited = [customer for route in routes for customer in route]
        for customer in visited:
            if not 0 < customer < self.size:
                return f"there is no customer {customer}: they go from 1 to {self.size - 1}"
        visits = np.bincount(np.array(visited, np.int64), minlength=self.size)
        for customer in (np.flatnonzero(visits[1:] != 1) + 1).tolist():
            how_often = f"visited {visits[customer]} times" if visits[customer] else "not visited"
            return f"customer {customer} is {how_often}"
        if self.capacity is None:
            count = sum(map(bool, routes))
            return None if count == 1 else f"a tour is one route, and there are {count}"
        for number, route in enumerate(routes, 1):
            if self.demands[list(route)].sum() > self.capacity:
                return f"route {number} carries more than the capacity"
        return None


def routes_of(visits: NDArray[np.int64]) -> list[list[int]]:
    """From the nodes in the order of their visits, where a 0 ends a route."""
    routes: list[list[int]] = [[]]
    for node in visits.tolist():
        if node:
            routes[-1].append(node)
        elif routes[-1]:
            routes.append([])
    return routes if routes[-1] else routes[:-1]
