"""From a graph as it was listed to one that can be cut: what loops and repeated edges mean."""

import numpy as np

from openlm.core.errors import InputError
from openlm.files.edges import EdgeList, undirected_keys
from openlm.tasks.graphs import with_edges, without_loops
from openlm.tasks.maxcut.weights import LARGEST_WEIGHT


def check_weight(weight: float) -> str | None:
    return None if abs(weight) < LARGEST_WEIGHT else "has more than 15 digits, and would overflow"


def graph_to_cut(listed: EdgeList, name: str, repeats: str | None, ignore_loops: bool) -> EdgeList:
    """Undirected, with every edge once. A list of all edges in both directions has no repeats."""
    diagonal = listed.weights[listed.ends[:, 0] == listed.ends[:, 1]]
    if diagonal.any() and (listed.weights != 1).any() and not ignore_loops:
        raise InputError(
            f"{name} has weights on its diagonal, as a QUBO has, and task=maxcut does not solve a "
            "QUBO. If they are a graph's self-loops, add --ignore-loops (task.ignore_loops)"
        )
    graph = without_loops(listed, name)
    keys, first, group, counts = np.unique(undirected_keys(graph.ends), True, True, True)
    if repeats == "sum":
        return with_edges(graph, keys, np.bincount(group, graph.weights, len(keys)).astype(float))
    differs = graph.weights != graph.weights[first][group]
    forward = np.bincount(group, graph.ends[:, 0] < graph.ends[:, 1], len(keys))
    is_symmetric = ((counts == 2) & (forward == 1)).all()
    is_open = differs if repeats == "once" or is_symmetric else counts[group] > 1
    if is_open.any():
        u, v = (graph.names[end] if graph.names else end + 1 for end in graph.ends[is_open][0])
        how = "with two different weights" if differs.any() else "more than once"
        once = "" if differs.any() else ", or to count it once, --repeats once"
        raise InputError(
            f"{name}: the edge {u} - {v} is listed {how}. To add up its weights, use "
            f"--repeats (task.repeats) sum{once}"
        )
    return with_edges(graph, keys, graph.weights[first])
