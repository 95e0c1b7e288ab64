"""Dividing a large instance into cells that the policy can solve, and a first valid answer."""

import numpy as np

from openlm.core.compiling import Ints
from openlm.problems.routes.instance import RoutingInstance

CELL = 100  # the most customers of one
_ELONGATION = 4  # of a cell toward the depot, as routes are long in that direction
_BITS = 16  # of a coordinate on the space-filling curve


def cells_of(instance: RoutingInstance) -> list[Ints]:
    """The customers of each cell, in an order that makes a passable route."""
    if instance.capacity is not None:
        return _sectors(instance, np.arange(1, instance.size))
    order = _along_hilbert_curve(instance)
    order = np.roll(order, -int(order.argmin()))[1:]
    return np.array_split(order, -(-len(order) // CELL))


def routes_through(instance: RoutingInstance, cells: list[Ints]) -> list[list[int]]:
    """Customers in turn, with a new vehicle for each cell and whenever one is full."""
    if instance.capacity is None:
        return [np.concatenate(cells).tolist()]
    routes: list[list[int]] = []
    for cell in cells:
        room = -1
        for customer, demand in zip(cell.tolist(), instance.demands[cell].tolist(), strict=True):
            if demand > room:
                routes.append([])
                room = instance.capacity
            routes[-1].append(customer)
            room -= demand
    return routes


def _sectors(instance: RoutingInstance, customers: Ints) -> list[Ints]:
    """Halve by angle or by distance from the depot, where the first half fills its vehicles."""
    offsets = (instance.points[customers] - instance.points[0]) @ np.array([1, 1j])
    radii, angles = np.abs(offsets), np.angle(offsets * offsets.sum().conjugate())
    is_wide = _ELONGATION * angles.std() * radii.mean() > radii.std()
    is_cell = len(customers) <= CELL
    customers = customers[np.argsort(angles if is_wide or is_cell else radii, kind="stable")]
    if is_cell:
        return [customers]
    vehicles = instance.demands[customers].cumsum() / instance.capacity
    middle = int(np.searchsorted(vehicles, 0.99 * round(vehicles[len(vehicles) // 2]), "right"))
    if not len(customers) / 4 < middle < 3 * len(customers) / 4:
        middle = len(customers) // 2
    return _sectors(instance, customers[:middle]) + _sectors(instance, customers[middle:])


def _along_hilbert_curve(instance: RoutingInstance) -> Ints:
    points = instance.points - instance.points.min(0)
    x, y = (points / (points.max() or 1) * (2**_BITS - 1)).astype(np.int64).T
    distance = np.zeros_like(x)
    for bit in reversed(range(_BITS)):
        right, up = x >> bit & 1, y >> bit & 1
        distance = 4 * distance + (3 * right ^ up)
        x, y = np.where(up, [x, y], np.where(right, [~y, ~x], [y, x]))
    return np.argsort(distance, kind="stable")
