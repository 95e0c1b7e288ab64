"""A lower bound on the colours that a graph needs."""

import numpy as np

from openlm.files.graphs import EdgeList
from openlm.tasks.graphs import adjacency

_SEEDS = 30


def clique_size(graph: EdgeList) -> int:
    """The largest of some cliques that are grown greedily from the vertices of highest degree."""
    starts, neighbours, _ = adjacency(graph)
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
