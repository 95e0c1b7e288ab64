"""Judging routes in batches. It shares no code with what builds them."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from openlm.core.verdicts import Verdicts
from openlm.routing.batch import Instances


@dataclass(frozen=True)
class RouteVerdicts(Verdicts):
    cost: Tensor  # float64 [rows]
    routes: Tensor  # int64 [rows]: how many there are


def verify(instances: Instances, visits: Tensor, is_tour: bool) -> RouteVerdicts:
    """`visits` is int64 [rows, any]: the nodes in turn. A 0 ends a route, and more are padding."""
    exists = (visits >= 0) & (visits < instances.counts[:, None])
    path = pad(visits * exists, (1, 1))
    before, here, after = path[:, :-2], path[:, 1:-1], path[:, 2:]
    is_customer = here > 0

    times = torch.zeros_like(instances.partners).scatter_add_(1, here, is_customer.long())
    serves_each_once = (times[:, 1:] == instances.present[:, 1:]).all(1)
    partner = instances.partners.gather(1, here)
    keeps_ties = ((partner == here) | (partner == before) | (partner == after)).all(1)

    route = (is_customer & (before == 0)).cumsum(1)
    loads = torch.zeros_like(path).scatter_add_(1, route, instances.demands.gather(1, here).long())
    fits = (loads <= instances.capacity[:, None]).all(1)
    routes = route[:, -1]
    solved = exists.all(1) & serves_each_once & keeps_ties & (routes == 1 if is_tour else fits)
    return RouteVerdicts(solved, path_length(instances, path), routes)


def path_length(instances: Instances, path: Tensor) -> Tensor:
    """float64 [rows], for the nodes of int64 `path` [rows, any]."""
    x, y = (instances.points[..., axis].gather(1, path).diff() for axis in (0, 1))
    sign, offset, divisor = instances.rounding.T[..., None]
    lengths = ((x * x + y * y) / divisor).sqrt()
    return torch.where(sign == 0, lengths, sign * (sign * lengths + offset).floor()).sum(1)
