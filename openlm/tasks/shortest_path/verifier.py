"""The verifier, which owes nothing to the network: its distances are those of SciPy's Dijkstra."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from openlm.core import clock, verdicts
from openlm.tasks.shortest_path.graphs import Graphs
from openlm.tasks.shortest_path.operator import NONE, UNSETTLED

if TYPE_CHECKING:
    from scipy.sparse import csr_array

TOLERANCE = 1e-12  # of a distance, for the rounding of its sum


@dataclass(frozen=True)
class Verdicts(verdicts.Verdicts):
    """All but the last are [graphs]."""

    judged: Tensor  # the nodes that have a predecessor, or were given one
    right: Tensor  # of those
    settled: Tensor
    found_length: Tensor  # the sum over the nodes whose predecessors lead to the source
    shortest_length: Tensor  # over the same nodes
    wrong: Tensor  # bool [nodes]


def matrix_of(graphs: Graphs) -> "csr_array":
    """All graphs as one sparse matrix, with the lightest of parallel arcs, and zeros kept."""
    from scipy.sparse import csr_array

    tails, heads, weights = (x.cpu().numpy() for x in (graphs.tails, graphs.heads, graphs.weights))
    order = np.argsort(keys := tails * graphs.nodes + heads, kind="stable")
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    lightest = np.minimum.reduceat(weights[order], firsts) if len(firsts) else weights
    starts = np.searchsorted(tails[order[firsts]], np.arange(graphs.nodes + 1))
    return csr_array(
        (lightest, heads[order[firsts]].astype(np.int32), starts.astype(np.int32)),
        (graphs.nodes,) * 2,
    )


def dijkstra(graphs: Graphs) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Each node's distance from its graph's source, and a predecessor."""
    with clock.untimed():
        from scipy.sparse import csgraph

    sources = graphs.sources.cpu().numpy()
    distances, predecessors, _ = csgraph.dijkstra(
        matrix_of(graphs), indices=sources, min_only=True, return_predecessors=True
    )
    return distances, np.maximum(predecessors, NONE).astype(np.int64)


def verify(graphs: Graphs, predecessors: Tensor) -> Verdicts:
    tails, heads, weights, owner, is_source, given = (
        x.cpu().numpy()
        for x in (
            graphs.tails,
            graphs.heads,
            graphs.weights,
            graphs.owner,
            graphs.is_source,
            predecessors,
        )
    )
    distances = dijkstra(graphs)[0]
    own = np.arange(graphs.nodes)
    reachable = np.isfinite(distances)
    step = np.full(graphs.nodes, np.inf)
    used = given[heads] == tails
    np.minimum.at(step, heads[used], weights[used])  # infinite where there is no such arc
    linked = np.isfinite(step) & ~is_source
    parent = np.where(linked, given, own)
    length = np.where(linked, step, 0)
    has_fractions = np.bincount(owner[tails], weights % 1 != 0, len(graphs)) > 0
    is_rounded = has_fractions[owner] | (distances >= 2**53)  # else whole sums are exact
    longest = distances * (1 + TOLERANCE * is_rounded)
    tight = linked & reachable & (distances[parent] + length <= longest)

    # Doubling leads every node to the root of its tree, or onto a cycle.
    for _ in range(int(graphs.sizes.max()).bit_length()):
        parent, length = parent[parent], length + length[parent]
    on_cycle = np.zeros(graphs.nodes, bool)
    on_cycle[parent[linked[parent]]] = True
    judged = (reachable & ~is_source) | (given != NONE)
    wrong = judged & ~(tight & ~on_cycle)
    has_path = is_source[parent]

    def per_graph(values: NDArray) -> Tensor:
        return torch.from_numpy(np.bincount(owner, values, len(graphs))).to(graphs.owner.device)

    return Verdicts(
        solved=per_graph(wrong) == 0,
        judged=per_graph(judged).long(),
        right=per_graph(judged & ~wrong).long(),
        settled=per_graph(given == UNSETTLED) == 0,
        found_length=per_graph(np.where(has_path, length, 0)),
        shortest_length=per_graph(np.where(has_path, distances, 0)),
        wrong=torch.from_numpy(wrong),
    )
