"""The engine's graph algorithms beside scipy.sparse.csgraph."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.sparse import csgraph, csr_array
from torch import Tensor

from benchmarks.speed.harness import Bench, Table, duration, ratio, require
from openlm.operators import Graph, bellman_ford, bfs

_SCIPY_EDGE_VISITS = 10**9  # its Bellman-Ford never stops early: nodes x edges, always


def _random(rows: int, nodes: int, degree: int) -> tuple[int, Tensor, Tensor, Tensor]:
    """Without parallel edges, whose weights a sparse matrix would add up."""
    generator = torch.Generator().manual_seed(0)
    gaps = torch.randint(1, max(2, nodes // degree), (rows, nodes, degree), generator=generator)
    tails = torch.arange(nodes)[:, None].expand(rows, -1, degree)
    heads = (tails + gaps.cumsum(-1)) % nodes
    weights = torch.randint(1, 10, heads.shape, generator=generator).double()
    return nodes, tails.flatten(1), heads.flatten(1), weights.flatten(1)


def _chain(nodes: int) -> tuple[int, Tensor, Tensor, Tensor]:
    tails = torch.arange(nodes - 1)[None]
    return nodes, tails, tails + 1, torch.ones_like(tails).double()


def searches(bench: Bench) -> Iterator[Table]:
    many, large, long = bench.size(2000, 3), bench.size(100_000, 40), bench.size(5000, 9)
    cases = {
        f"{many:,} graphs of 32 nodes, 128 edges": _random(many, 32, 4),
        f"one graph of {large:,} nodes, {10 * large:,} edges": _random(1, large, 10),
        f"one chain of {long:,} nodes": _chain(long),
    }
    header = [
        "graphs",
        "OpenLM",
        "median",
        "SciPy, one graph at a time",
        "median",
        "SciPy / OpenLM",
    ]
    table = Table("Graph search from one source", header)
    for name, (nodes, *edges) in cases.items():
        graph = Graph(nodes, *(x.to(bench.device) for x in edges))
        matrices = [
            csr_array((w.numpy(), (t.int().numpy(), h.int().numpy())), shape=(nodes, nodes))
            for t, h, w in zip(*edges, strict=True)
        ]
        pairs = [(bfs, csgraph.breadth_first_order), (bellman_ford, csgraph.dijkstra)]
        if nodes * edges[0].shape[1] < _SCIPY_EDGE_VISITS:
            pairs.insert(1, (bellman_ford, csgraph.bellman_ford))
        for ours, theirs in pairs:
            runs: dict[str, Any] = {
                "ours": partial(ours, graph, 0),
                "theirs": partial(_each, theirs, matrices),
            }
            one, other = (t.median for t in bench.race(runs, _agree).values())
            cells = [ours.__name__, duration(one), theirs.__name__, duration(other)]
            table.rows.append([name, *cells, ratio(other / one)])
    yield table


def _each(algorithm: Any, matrices: list[Any]) -> list[Any]:
    source = {"i_start": 0} if algorithm is csgraph.breadth_first_order else {"indices": 0}
    return [algorithm(matrix, return_predecessors=False, **source) for matrix in matrices]


def _agree(results: dict[str, Any]) -> None:
    for ours, theirs in zip(results["ours"].cpu().numpy(), results["theirs"], strict=True):
        if ours.dtype == np.int32:
            require(set(np.flatnonzero(ours >= 0)) == set(theirs), "which nodes are reachable")
        else:
            require(all(map(math.isclose, ours, theirs)), "distances")
