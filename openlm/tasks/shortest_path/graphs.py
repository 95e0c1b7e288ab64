"""Batches of directed graphs as one edge list, so that memory follows the arcs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from openlm.core.noise import Noise
from openlm.files.edges import EdgeList

WEIGHTINGS = ("uniform", "unit", "near_ties")


@dataclass(frozen=True)
class Graphs:
    """Nodes are numbered through the whole batch, graph after graph, and so are the arcs."""

    tails: Tensor  # int64 [arcs]
    heads: Tensor  # int64 [arcs]
    weights: Tensor  # float64 [arcs]
    owner: Tensor  # int64 [nodes]: its graph
    sizes: Tensor  # int64 [graphs]: its nodes
    sources: Tensor  # int64 [graphs]
    names: tuple[Sequence[object] | None, ...] = ()  # each graph's own, if any were read

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, rows: int | slice | Tensor) -> "Graphs":
        rows = torch.arange(len(self), device=self.sizes.device)[rows].view(-1)
        sizes = self.sizes[rows]
        counts = self.per_graph(self.owner[self.tails], torch.ones_like(self.tails))
        shift = sizes.cumsum(0) - sizes - self.firsts[rows]
        own = torch.repeat_interleave(counts[rows])
        offsets = counts.cumsum(0)[rows] - counts[rows].cumsum(0)
        arcs = torch.arange(len(own), device=own.device) + offsets[own]
        names = tuple(self.names[row] for row in rows.tolist()) if self.names else ()
        ends = self.tails[arcs] + shift[own], self.heads[arcs] + shift[own]
        return Graphs(
            *ends,
            self.weights[arcs],
            torch.repeat_interleave(sizes),
            sizes,
            self.sources[rows] + shift,
            names,
        )

    @property
    def nodes(self) -> int:
        return len(self.owner)

    @property
    def firsts(self) -> Tensor:
        return self.sizes.cumsum(0) - self.sizes

    @property
    def is_source(self) -> Tensor:
        return torch.zeros_like(self.owner, dtype=torch.bool).index_fill(0, self.sources, True)

    def per_graph(self, graph: Tensor, values: Tensor) -> Tensor:
        return values.new_zeros(len(self)).index_add(0, graph, values)


def generate(noise: Noise, family: str, nodes: int, degree: float, weighting: str) -> Graphs:
    """Every edge is two arcs of one weight. Shapes are fixed, so loops and repeats occur."""
    rows = len(noise.keys)
    device = noise.keys.device
    if family == "grid":
        own = torch.arange(nodes, device=device)
        width = math.isqrt(nodes)
        across = own[: width * width].view(width, width)[:, :-1].flatten()
        one = torch.cat([across, own[:-width]]).expand(rows, -1)
        other = torch.cat([across + 1, own[width:]]).expand(rows, -1)
    else:
        bounds = torch.full((round(nodes * degree / 2),), nodes, device=device)
        one, other = (noise.fork(end).below(bounds) for end in ("tails", "heads"))
    weights = _weights(noise, weighting, one.shape[1])
    firsts = torch.arange(rows, device=device) * nodes
    sizes = torch.full_like(firsts, nodes)
    return Graphs(
        tails=(torch.cat([one, other], 1) + firsts[:, None]).flatten(),
        heads=(torch.cat([other, one], 1) + firsts[:, None]).flatten(),
        weights=weights.repeat(1, 2).flatten(),
        owner=torch.arange(rows * nodes, device=device) // nodes,
        sizes=sizes,
        sources=firsts + noise.fork("source").below(sizes[:1])[:, 0],
    )


def _weights(noise: Noise, weighting: str, edges: int) -> Tensor:
    uniform = 1 - noise.fork("weights").uniform(edges).double()
    if weighting != "near_ties":
        return uniform if weighting == "uniform" else torch.ones_like(uniform)
    # Whole numbers from 0 to 3 make many paths tie, and a jitter of any size then parts them.
    jitter = 1e-5 ** noise.fork("jitter").uniform(1).double()
    return (4 * noise.fork("levels").uniform(edges)).floor() + jitter * uniform


def collate(graphs: Sequence[EdgeList], sources: Sequence[int], device: torch.device) -> Graphs:
    sizes = np.array([graph.vertices for graph in graphs])
    firsts = np.cumsum(sizes) - sizes
    ends = []
    weights = []
    for graph, first in zip(graphs, firsts, strict=True):
        for turned in (graph.ends, graph.ends[:, ::-1])[: 1 if graph.directed else 2]:
            ends.append(turned.astype(np.int64) + first)
            weights.append(graph.weights)
    tails, heads = np.concatenate(ends).T.copy()
    arrays = (
        tails,
        heads,
        np.concatenate(weights),
        np.repeat(np.arange(len(sizes)), sizes),
        sizes,
        firsts + sources,
    )
    on_device: Any = (torch.from_numpy(x).to(device) for x in arrays)
    return replace(Graphs(*on_device), names=tuple(graph.names for graph in graphs))
