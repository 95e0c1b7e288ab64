"""What the tasks on undirected graphs share: random graphs, adjacency and pictures."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from openlm.core.errors import check_int, check_number
from openlm.files.edges import EdgeList, undirected_keys

if TYPE_CHECKING:
    from matplotlib.figure import Figure

log = logging.getLogger(__name__)

FAMILIES = ("uniform", "geometric", "toroidal", "heavy_tailed")
MOST_DRAWN = 400  # vertices; more cannot be told apart


def check_size(length: int, density: float, prefix: str) -> None:
    check_int(f"{prefix}length (vertices)", length, 2, 1_000_000)
    check_number(f"{prefix}density (the mean degree)", density, 0, min(length - 1, 10**8 // length))


def random_graph(rng: np.random.Generator, family: str, vertices: int, degree: float) -> EdgeList:
    """A simple graph with round(vertices x degree / 2) edges."""
    count = min(round(vertices * degree / 2), vertices * (vertices - 1) // 2)
    if family == "geometric":
        ends = _nearest_pairs(rng, vertices, count)
    elif family == "toroidal":
        ends = _torus(rng, vertices, count)
    else:  # by Chung and Lu's rule, these weights give degrees a tail of exponent 3
        weights = np.arange(1, vertices + 1) ** -0.5 if family == "heavy_tailed" else None
        ends = _random_pairs(
            rng, vertices, count, None if weights is None else weights / weights.sum()
        )
    return EdgeList(vertices, ends.astype(np.int32).reshape(-1, 2), np.ones(len(ends)))


def _distinct(pairs: NDArray, vertices: int) -> NDArray:
    """In their order, without loops and repeats."""
    pairs = np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1)
    return pairs[np.sort(np.unique(pairs[:, 0] * vertices + pairs[:, 1], return_index=True)[1])]


def _random_pairs(
    rng: np.random.Generator, vertices: int, count: int, chances: NDArray | None
) -> NDArray:
    pairs = np.zeros((0, 2), np.int64)
    while len(pairs) < count:
        pairs = _distinct(
            np.concatenate([pairs, rng.choice(vertices, (count + 16, 2), p=chances)]), vertices
        )
    return pairs[:count]


def _nearest_pairs(rng: np.random.Generator, vertices: int, count: int) -> NDArray:
    from scipy.spatial import KDTree

    points = rng.random((vertices, 2))
    radius = math.sqrt(count + 1) / vertices
    while len(pairs := KDTree(points).query_pairs(radius, output_type="ndarray")) < count:
        radius *= 1.3
    distances = np.linalg.norm(points[pairs[:, 0]] - points[pairs[:, 1]], axis=1)
    return pairs[np.argsort(distances, kind="stable")[:count]]


def _torus(rng: np.random.Generator, vertices: int, count: int) -> NDArray:
    """A lattice whose rows wrap into one another, with ever farther neighbours as are needed."""
    width = math.isqrt(vertices)
    own = np.arange(vertices)
    reach = range(-width, width + 1)
    offsets = sorted(
        (
            (x, y)
            for x in reach
            for y in range(width + 2)
            if (y, x) > (0, 0) and abs(x) + y <= 2 + 2 * count // vertices
        ),
        key=lambda xy: math.hypot(*xy),
    )
    pairs = np.zeros((0, 2), np.int64)
    for x, y in offsets:
        if len(pairs) >= count:
            break
        layer = np.stack([own, (own + x + y * width) % vertices], 1)
        pairs = _distinct(np.concatenate([pairs, rng.permutation(layer)]), vertices)
    return pairs[:count]


def simple_graph(graph: EdgeList, name: str) -> EdgeList:
    """Undirected and unweighted, with every edge once and no self-loop, as a notice says."""
    keys = np.sort(undirected_keys(without_loops(graph, name).ends))
    distinct = keys[np.diff(keys, prepend=-1) > 0]
    if repeats := len(keys) - len(distinct):
        log.info("%s: an edge that is listed twice counts once (%d)", name, repeats)
    return with_edges(graph, distinct, np.ones(len(distinct)))


def without_loops(graph: EdgeList, name: str) -> EdgeList:
    is_loop = graph.ends[:, 0] == graph.ends[:, 1]
    if is_loop.any():
        log.warning("%s: self-loops are ignored (%d)", name, is_loop.sum())
    return replace(graph, ends=graph.ends[~is_loop], weights=graph.weights[~is_loop])


def with_edges(graph: EdgeList, keys: NDArray[np.int64], weights: NDArray[np.float64]) -> EdgeList:
    """The same vertices, and the edges that have these `undirected_keys`."""
    ends = np.stack([keys >> 32, keys & 0xFFFFFFFF], 1).astype(np.int32)
    return EdgeList(graph.vertices, ends, weights, graph.names)


def adjacency(graph: EdgeList) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64]]:
    """Where each vertex's neighbours start, the neighbours, and the weights of those edges."""
    tails = graph.ends.T.ravel()
    # This is a stable sort, and several times quicker than `argsort`.
    order = np.sort(tails.astype(np.int64) << 32 | np.arange(len(tails))) & 0xFFFFFFFF
    starts = np.concatenate([[0], np.cumsum(np.bincount(tails, minlength=graph.vertices))])
    return (
        starts,
        graph.ends[:, ::-1].T.ravel()[order],
        np.tile(graph.weights, 2)[order],
    )


def named(names: Sequence[object] | None) -> dict[str, list[str | int]]:
    """For a line of predictions: the vertices' names, where they are not the numbers from 1."""
    if names is None:
        return {}
    plain = (name.item() if isinstance(name, np.generic) else name for name in names)
    return {"vertices": [name if isinstance(name, str | int) else str(name) for name in plain]}


def positions(vertices: int, ends: NDArray) -> NDArray[np.float64]:
    """[vertices, 2], by a layout of springs."""
    import networkx

    graph = networkx.empty_graph(vertices)
    graph.add_edges_from(ends.tolist())
    if vertices > 2 and networkx.is_connected(graph):
        places = networkx.kamada_kawai_layout(graph)
    else:
        places = networkx.spring_layout(
            graph, k=2 / math.sqrt(vertices), iterations=200, seed=0, method="energy"
        )
    return np.array([places[vertex] for vertex in range(vertices)])


def draw_partition(
    graph: EdgeList, classes: NDArray, violated: NDArray[np.bool_], title: str
) -> "Figure | None":
    """Vertices in the colours of their classes, and the `violated` edges in red."""
    if not 0 < graph.vertices <= MOST_DRAWN:
        return None
    from matplotlib import colormaps
    from matplotlib.collections import LineCollection
    from matplotlib.figure import Figure

    points = positions(graph.vertices, graph.ends)
    count = int(classes.max()) + 1
    palette = np.delete(colormaps["tab10"](np.arange(10)), 3, axis=0)  # red is for the edges
    if count > len(palette):
        palette = colormaps["turbo"](np.linspace(0, 1, count))
    figure = Figure(figsize=(6.4, 6.4), layout="constrained")
    axes = figure.subplots()
    for own, colour, width in ((~violated, "0.78", 0.6), (violated, "tab:red", 1.4)):
        axes.add_collection(
            LineCollection(list(points[graph.ends[own]]), colors=colour, linewidths=width)
        )
    axes.scatter(
        points[:, 0],
        points[:, 1],
        s=min(200, 9000 / graph.vertices),
        c=palette[classes],
        edgecolors="black",
        linewidths=0.4,
        zorder=3,
    )
    axes.set(title=title, aspect="equal")
    axes.set_axis_off()
    return figure
