"""A picture of the tree that the predecessors form."""

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from torch import Tensor

from openlm.tasks.graphs import positions
from openlm.tasks.shortest_path.graphs import Graphs
from openlm.tasks.shortest_path.verifier import verify


def draw_tree(graph: Graphs, predecessors: Tensor) -> Figure:
    """`graph` is a batch of one."""
    ends = np.stack([graph.tails.cpu().numpy(), graph.heads.cpu().numpy()], 1)
    given = predecessors.cpu().numpy()
    wrong = verify(graph, predecessors).wrong.numpy()
    points = positions(graph.nodes, ends)
    figure = Figure(figsize=(6.4, 6.6), layout="constrained")
    axes = figure.subplots()
    axes.add_collection(LineCollection(list(points[ends]), colors="0.85", linewidths=0.6))
    for label, own, colour in (
        ("right: its predecessor, or unreachable", ~wrong, "tab:blue"),
        ("wrong predecessor", wrong, "tab:red"),
    ):
        linked = own & (given >= 0)
        tails = points[given[linked]]
        axes.quiver(
            *tails.T,
            *(points[linked] - tails).T,
            color=colour,
            angles="xy",
            scale_units="xy",
            scale=1,
            width=0.003,
            zorder=2,
        )
        axes.scatter(
            points[own, 0],
            points[own, 1],
            s=40 if own is wrong else 10,
            color=colour,
            marker="X" if own is wrong else "o",
            label=label,
            zorder=3,
        )
    axes.scatter(
        points[int(graph.sources[0]), 0],
        points[int(graph.sources[0]), 1],
        s=220,
        marker="*",
        color="gold",
        edgecolors="black",
        label="source",
        zorder=4,
    )
    axes.set(title=f"{wrong.sum()} of {graph.nodes} nodes are wrong", aspect="equal")
    axes.set_axis_off()
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure
