"""A batch of routing instances."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from openlm.core.noise import Noise
from openlm.core.trees import map_tensors
from openlm.problems.routes.instance import Rounding, RoutingInstance


@dataclass(frozen=True)
class Instances:
    """Node 0 is the depot. A row is padded past its `counts` with copies of the depot.

    A part of a larger instance also has *ties*. A tie stands for a stretch of a route that stays as
    it is: a vehicle that enters at one of its two ends leaves at the other.
    """

    points: Tensor  # float64 [rows, nodes, 2]
    demands: Tensor  # int32 [rows, nodes]; a tie's is the sum over its two ends
    capacity: Tensor  # int32 [rows]; it is 1 for a tour, whose demands are 0
    partners: Tensor  # int64 [rows, nodes]: the other end of a node's tie, or else the node itself
    counts: Tensor  # int64 [rows]: the nodes, with the depot
    rounding: Tensor  # float64 [rows, 3]: the fields of `Rounding`

    def __len__(self) -> int:
        return len(self.counts)

    @classmethod
    def generated(cls, points: Tensor, demands: Tensor, capacity: Tensor) -> "Instances":
        """Without ties, padding or rounding."""
        rows, nodes = demands.shape
        partners = torch.arange(nodes, device=points.device).repeat(rows, 1)
        rounding = points.new_zeros(rows, 3, dtype=torch.float64)
        rounding[:, 2].fill_(1)
        counts = torch.full_like(partners[:, 0], nodes)
        return cls(points.double(), demands.int(), capacity.int(), partners, counts, rounding)

    @classmethod
    def of(cls, instances: Sequence[RoutingInstance], device: torch.device) -> "Instances":
        width = max(one.size for one in instances)
        nodes = [np.arange(width) * (np.arange(width) < one.size) for one in instances]
        pairs = list(zip(instances, nodes, strict=True))
        columns = (
            np.stack([one.points[own] for one, own in pairs]),
            np.stack([one.demands[own] for one, own in pairs]).astype(np.int32),
            np.array([one.capacity or 1 for one in instances], np.int32),
            np.tile(np.arange(width), (len(instances), 1)),
            np.array([one.size for one in instances]),
            np.array([one.rounding for one in instances]),
        )
        return cls(*(torch.from_numpy(column).to(device) for column in columns))

    @classmethod
    def joined(cls, batches: Sequence["Instances"]) -> "Instances":
        width = max(batch.width for batch in batches)
        joined: Instances = map_tensors(
            lambda *x: torch.cat(x), *(x._padded(width) for x in batches)
        )
        return joined

    def _padded(self, width: int) -> "Instances":
        if width == self.width:
            return self
        nodes = torch.arange(width, device=self.counts.device).expand(len(self), -1)
        own = self._of_nodes(nodes * (nodes < self.width), self.counts)
        own.partners[:, : self.width] = self.partners
        return own

    def with_customers(self, most: int, noise: Noise) -> "Instances":
        """Each row with its depot, and at most so many of its customers. It must have no ties."""
        turns = noise.uniform(self.width) + ~self.present - (self.numbers == 0).float()
        nodes = turns.argsort(dim=1, stable=True)[:, : most + 1]
        return self._of_nodes(nodes, self.counts.clamp(max=most + 1))

    def _of_nodes(self, nodes: Tensor, counts: Tensor) -> "Instances":
        points = self.points.take_along_dim(nodes[..., None], 1)
        partners = torch.arange(nodes.shape[1], device=nodes.device).repeat(len(self), 1)
        demands = self.demands.gather(1, nodes)
        return Instances(points, demands, self.capacity, partners, counts, self.rounding)

    def instance(self, row: int, is_tour: bool) -> RoutingInstance:
        """One row on the host, without its padding. It must have no ties."""
        count = int(self.counts[row])
        return RoutingInstance(
            self.points[row, :count].cpu().numpy(),
            self.demands[row, :count].long().cpu().numpy(),
            None if is_tour else int(self.capacity[row]),
            Rounding(*self.rounding[row].tolist()),
        )

    @property
    def width(self) -> int:
        return self.demands.shape[1]

    @property
    def numbers(self) -> Tensor:
        """int64 [nodes]."""
        return torch.arange(self.width, device=self.counts.device)

    @property
    def present(self) -> Tensor:
        """bool [rows, nodes]: false for padding."""
        return self.numbers < self.counts[:, None]

    @property
    def loads(self) -> Tensor:
        """int32 [rows, nodes]: what a vehicle takes on when it enters at each node."""
        other_end = self.demands.gather(1, self.partners) * (self.partners != self.numbers)
        return self.demands + other_end
