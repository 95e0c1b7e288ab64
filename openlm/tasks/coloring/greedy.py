"""A first valid colouring, in time and memory that follow the size of the graph."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from openlm.core.compiling import Int32s, Ints, Kernel
from openlm.files.edges import EdgeList
from openlm.kernels.nogoods.indexed import Values
from openlm.tasks.coloring.kernels import Saturation

_MOST_COUNTS = 2**26  # DSATUR keeps one for each vertex and colour
_VERTICES_PER_SLICE = 2**16  # a signal is heeded between two


def greedy_colourings(graph: EdgeList, starts: Ints, neighbours: Int32s) -> Iterator[Values]:
    """That of the largest degrees first, and then DSATUR's, unless it is worse."""
    colors = np.full(graph.vertices, -1, np.int16)
    order = np.argsort(-np.diff(starts), kind="stable")
    _first_fit(starts, neighbours, order, colors, np.full(graph.vertices + 1, -1, np.int64))
    yield colors
    count = int(colors.max(initial=0)) + 1
    if not 0 < count * graph.vertices <= _MOST_COUNTS:
        return
    dsatur = Saturation(starts, neighbours, count)
    while dsatur.steps < graph.vertices:
        dsatur.advance(min(graph.vertices, dsatur.steps + _VERTICES_PER_SLICE))
    if (dsatur.best[graph.ends[:, 0]] != dsatur.best[graph.ends[:, 1]]).all():
        yield dsatur.best


@Kernel
def _first_fit(
    starts: Ints, neighbours: Int32s, order: Ints, colors: NDArray[np.int16], barred_for: Ints
) -> None:
    """Each vertex in turn gets the lowest colour that no neighbour has."""
    for vertex in order:
        for other in neighbours[starts[vertex] : starts[vertex + 1]]:
            if colors[other] >= 0:
                barred_for[colors[other]] = vertex
        color = 0
        while barred_for[color] == vertex:
            color += 1
        colors[vertex] = color
