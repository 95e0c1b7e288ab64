"""Random routing instances: the field's uniform ones, and varied ones."""

import math

import numpy as np
import torch
from torch import Tensor

from openlm.core.noise import Noise

# The capacities that go with demands of 1 to 9, by the customers (Nazari and others, 2018).
_CAPACITIES = {10: 20, 20: 30, 50: 40, 100: 50, 200: 70, 500: 100, 1000: 150}
_MOST_CLUSTERS = 8
_SHORTEST_ROUTE, _LONGEST_ROUTE = 3, 25  # the mean customers of a varied instance's route


def uniform_points(noise: Noise, customers: int) -> Tensor:
    """float32 [rows, 1 + customers, 2] in the unit square, with the depot first."""
    return noise.fork("points").uniform(2 * customers + 2).view(-1, customers + 1, 2)


def uniform_demands(noise: Noise, customers: int) -> tuple[Tensor, Tensor]:
    """The demands [rows, 1 + customers], and the capacities [rows]."""
    demands = 1 + (9 * noise.fork("demands").uniform(customers + 1)).long()
    demands[:, 0].zero_()
    capacity = round(np.interp(customers, list(_CAPACITIES), list(_CAPACITIES.values())))
    return demands, torch.full_like(noise.keys, capacity)


def varied_points(noise: Noise, customers: int) -> Tensor:
    """None, half or all of the customers lie in clusters, and some instances are on a grid.

    The depot is in the centre, in a corner, or anywhere.
    """
    points = uniform_points(noise, customers)
    share, clusters, spread, depot, grid = noise.fork("layout").uniform(5).T[..., None]
    choice, is_in, radius, angle = (
        noise.fork(name).uniform(customers + 1) for name in ("cluster", "is_in", "radius", "angle")
    )
    centres = noise.fork("centres").uniform(2 * _MOST_CLUSTERS).view(-1, _MOST_CLUSTERS, 2)
    own = (choice * (2 + clusters * (_MOST_CLUSTERS - 1)).floor()).long()
    radius = (0.02 + 0.06 * spread) * (-(1 - radius).log()) ** 0.75 * 2
    offsets = torch.stack([(math.tau * angle).cos(), (math.tau * angle).sin()], -1)
    clustered = centres.take_along_dim(own[..., None], 1) + radius[..., None] * offsets
    points_now = torch.where((is_in < (3 * share).floor() / 2)[..., None], clustered, points)
    cells = 2 * math.isqrt(customers) + 1
    points_now = torch.where(
        grid[..., None] < 0.15, (points_now * cells).round() / cells, points_now
    )
    points_now[:, 0] = torch.where(depot < 1 / 3, 0.5, torch.where(depot < 2 / 3, 0, points[:, 0]))
    return points_now


def varied_demands(noise: Noise, customers: int) -> tuple[Tensor, Tensor]:
    """All alike, in a narrow or a wide range, or many small ones among a few large ones."""
    kind, route = noise.fork("fleet").uniform(2).T[..., None]
    size, is_large = (noise.fork(name).uniform(customers + 1) for name in ("demands", "is_large"))
    kinds = torch.stack(
        [
            torch.ones_like(size),
            1 + 10 * size,
            1 + 100 * size,
            50 + 51 * size,
            torch.where(is_large < 0.2, 50 + 51 * size, 1 + 10 * size),
        ]
    )
    demands = kinds.take_along_dim((len(kinds) * kind).long()[None], 0)[0].long()
    demands[:, 0].zero_()
    per_route = _SHORTEST_ROUTE * (_LONGEST_ROUTE / _SHORTEST_ROUTE) ** route[:, 0]
    capacity = (per_route * demands.sum(1) / customers).ceil().long()
    return demands, capacity.maximum(demands.amax(1))
