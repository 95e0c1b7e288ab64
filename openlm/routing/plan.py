"""An answer to one instance that is being improved, and the parts that are cut out of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from openlm.core import keys as streams
from openlm.core.compiling import Ints
from openlm.core.keys import Keys
from openlm.kernels.routes import editing
from openlm.problems.routes.instance import Routes, RoutingInstance
from openlm.routing import steps
from openlm.routing.batch import Instances

_NEIGHBOURS = 40  # of a part's centre, around which strings are freed
LONGEST_STRINGS = (3, 10, 30)  # each part has one of these


@dataclass(frozen=True)
class Parts:
    cuts: editing.Cuts
    keys: Keys  # of each part's random numbers
    are_cells: bool = False

    def __len__(self) -> int:
        return len(self.keys)


class Plan:
    """It holds a present answer, which may get worse, and the best so far. Both are valid."""

    def __init__(self, instance: RoutingInstance, routes: Routes, key: Keys) -> None:
        self.instance, self._key = instance, key
        size, is_tour = instance.size, instance.capacity is None
        path = np.array([0, *(node for route in routes for node in (*route, 0))])
        links = np.zeros((size, 2), np.int64)
        links[path[1:-1]] = np.stack([path[:-2], path[2:]], 1)
        links[0] = path[1], path[-2]
        self._arrays = editing.Plan(
            points=np.ascontiguousarray(instance.points),
            demands=np.ascontiguousarray(instance.demands),
            capacity=instance.capacity or 1,
            rounding=np.array(instance.rounding),
            depot=-1 if is_tour else 0,
            links=links,
            best_links=links.copy(),
            costs=np.full(2, float(instance.cost_of(routes))),
            stamp=np.zeros(1, np.int64),
            marks=np.zeros((editing.MARKS, size), np.int64),
            scratch=np.zeros((editing.SCRATCH, size), np.int64),
            changes=np.zeros(size),
        )
        self._tree = KDTree(instance.points)

    @property
    def best_cost(self) -> float:
        return float(self._arrays.costs[1])

    def best_visits(self) -> Ints:
        return self._visits(self._arrays.best_links)

    def _visits(self, links: Ints) -> Ints:
        visits = np.zeros(2 * len(links), np.int64)
        editing.list_visits(links, visits, np.zeros(len(links), np.int64))
        return visits

    def spacing(self) -> float:
        """The mean distance from a customer to its third nearest, in the unit of costs."""
        distances, _ = self._tree.query(self.instance.points[1:], min(4, self.instance.size))
        return float(distances[:, -1].mean() / self.instance.rounding.divisor**0.5)

    def random_parts(self, count: int, width: int) -> Parts:
        """Each has strings of customers around a random one, and at most `width` nodes."""
        keys = self._next_keys(count)
        centre, longest = (streams.words(streams.fork(keys, "part"), 2) & (2**62 - 1)).T
        centres = self.instance.points[1 + centre % (self.instance.size - 1)]
        _, candidates = self._tree.query(centres, min(_NEIGHBOURS, self.instance.size))
        strings = np.array(LONGEST_STRINGS)
        return self._cut(candidates, strings[longest % len(strings)], width, keys)

    def parts_of(self, cells: Sequence[Ints]) -> Parts:
        """Each frees the customers of one cell, which must be whole routes or one stretch."""
        most = max(map(len, cells))
        candidates = np.stack([np.pad(x, (0, most - len(x)), constant_values=-1) for x in cells])
        ones, keys = np.ones(len(cells), np.int64), self._next_keys(len(cells))
        return replace(self._cut(candidates, ones, most + 2, keys), are_cells=True)

    def take(self, parts: Parts, visits: Tensor, temperature: float = 0.0) -> None:
        """`visits` has the answers to the parts, with the tries of each side by side."""
        tries = visits.cpu().contiguous().view(len(parts.keys), -1, visits.shape[1]).numpy()
        editing.take(self._arrays, parts.cuts, tries, temperature, streams.fork(parts.keys, "take"))

    def as_instances(self, parts: Parts, device: torch.device) -> Instances:
        """Each part is mirrored and turned at random, so that one cut twice is not seen twice."""
        cuts, count = parts.cuts, len(parts.keys)
        width = cuts.nodes.shape[1] - editing.SPARE
        columns = (
            self._arrays.points[cuts.nodes[:, :width]],
            cuts.demands[:, :width],
            np.full(count, self._arrays.capacity, np.int32),
            cuts.partners[:, :width],
            cuts.counts,
            np.tile(self._arrays.rounding, (count, 1)),
            streams.fork(parts.keys, "view")[:, None] & 7,
        )
        points, *others, view = (torch.from_numpy(column).to(device) for column in columns)
        return Instances(steps.turned(points, view), *others)

    def _next_keys(self, count: int) -> Keys:
        keys = streams.words(self._key, count + 1)[0]
        self._key = keys[count:]
        return keys[:count]

    def _cut(self, candidates: Ints, longest: Ints, width: int, keys: Keys) -> Parts:
        shape = len(keys), min(width, self.instance.size) + editing.SPARE
        nodes, partners, inner = np.zeros((3, *shape), np.int64)
        cuts = editing.Cuts(nodes, partners, inner, np.zeros(shape, np.int32), np.zeros_like(keys))
        editing.cut(self._arrays, cuts, np.ascontiguousarray(candidates, np.int64), longest, keys)
        return Parts(cuts, keys)
