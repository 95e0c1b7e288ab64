"""A lower bound on the colours that a graph needs."""

import numpy as np
from numpy.typing import NDArray

from openlm.files.edges import EdgeList
from openlm.tasks.graphs import adjacency

_SEEDS = 30


def clique_size(graph: EdgeList) -> int:
    return clique_size_from(*adjacency(graph)[:2])


def clique_size_from(starts: NDArray[np.int64], neighbours: NDArray[np.int32]) -> int:
    """The largest of some cliques that are grown greedily from the vertices of highest degree."""
    degrees = np.diff(starts)
    largest = 1
    for vertex in np.argsort(-degrees, kind="stable")[:_SEEDS]:
        candidates = neighbours[starts[vertex] : starts[vertex + 1]]
        size = 1
        while len(candidates):
            vertex = candidates[degrees[candidates].argmax()]
            size = size + 1
            candidates = np.intersect1d(
                candidates, neighbours[starts[vertex] : starts[vertex + 1]], True
            )
        largest = max(largest, size)
    return largest
