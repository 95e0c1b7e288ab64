"""The engine's graph algorithms beside scipy.sparse.csgraph."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.sparse import csgraph, csr_array
from torch import Tensor

from benchmarks.speed.harness import Bench, Table, duration, ratio, require
from openlm.operators import Graph, bellman_ford, bfs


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
    many = bench.size(2000, 3)
    large = bench.size(100_000, 40)
    long = bench.size(5000, 9)
    cases = {
        f"{many:,} graphs of 32 nodes, 128 edges": _random(many, 32, 4),
        f"one graph of {large:,} nodes, {10 * large:,} edges": _random(1, large, 10),
        f"one chain of {long:,} nodes": _chain(long),
    }
    header = ["graphs", "OpenLM", "median", "SciPy", "median", "SciPy / OpenLM"]
    table = Table("Graph search from one source", header)
    for case, (nodes, *edges) in cases.items():
        graph = Graph(nodes, *(x.to(bench.device) for x in edges))
        merged = _merged(nodes, *edges)
        sources = np.arange(len(edges[0])) * nodes
        rivals = {
            "breadth_first_order": partial(_reach, _joined(merged, sources)),
            "dijkstra": partial(csgraph.dijkstra, merged, indices=sources, min_only=True),
        }
        for ours, (name, theirs) in zip((bfs, bellman_ford), rivals.items(), strict=True):
            runs: dict[str, Any] = {"ours": partial(ours, graph, 0), "theirs": theirs}
            one, other = (t.median for t in bench.race(runs, _agree).values())
            cells = [ours.__name__, duration(one), name, duration(other)]
            table.rows.append([case, *cells, ratio(other / one)])
    yield table


def _merged(nodes: int, tails: Tensor, heads: Tensor, weights: Tensor) -> Any:
    """The batch as one graph, so that SciPy too needs only one call."""
    first = nodes * torch.arange(len(tails))[:, None]
    ends = tuple((x + first).flatten().int().numpy() for x in (tails, heads))
    return csr_array((weights.flatten().numpy(), ends), shape=(nodes * len(tails),) * 2)


def _joined(merged: Any, sources: Any) -> Any:
    """With one more node, the last, which leads to every source."""
    parts = np.append(merged.data, np.ones(len(sources))), np.append(merged.indices, sources)
    starts = np.append(merged.indptr, merged.nnz + len(sources))
    indexes = (x.astype(np.int32) for x in (parts[1], starts))
    return csr_array((parts[0], *indexes), shape=(merged.shape[0] + 1,) * 2)


def _reach(joined: Any) -> Any:
    return csgraph.breadth_first_order(joined, joined.shape[0] - 1, return_predecessors=False)[1:]


def _agree(results: dict[str, Any]) -> None:
    ours = results["ours"].cpu().numpy().ravel()
    theirs = results["theirs"]
    if ours.dtype == np.int32:
        require(set(np.flatnonzero(ours >= 0)) == set(theirs), "which nodes are reachable")
    else:
        require(np.allclose(ours, theirs), "distances")
