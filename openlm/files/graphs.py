"""Graphs as people bring them: DIMACS, Gset and edge lists, NetworkX graphs and SciPy matrices."""

import logging
import math
import re
from typing import Any

import numpy as np

from openlm.core.errors import InputError
from openlm.files import formats, rows
from openlm.files.dimacs import MOST_NODES, DimacsReader
from openlm.files.edge_lists import read_edge_list
from openlm.files.edges import EdgeList, Edges, WeightRule
from openlm.files.sources import Source

log = logging.getLogger(__name__)


def read_graph(source: Source, check_weight: WeightRule = lambda weight: None) -> EdgeList:
    """In whichever of the formats the content has."""
    edges = Edges(source, check_weight)
    by_name = {".col": formats.COL, ".gr": formats.GR}.get(
        re.sub(r".*\.", ".", source.plain_name.lower())
    )
    kind = source.format or by_name
    if kind == formats.GR:
        return _read_dimacs(DimacsReader(source, "sp", "nodes", "arcs"), "a", edges)
    if kind == formats.COL:
        return _read_dimacs(DimacsReader(source, "edge|edges|col", "vertices", "edges"), "e", edges)
    return _read_gset(source, edges) if kind == formats.GSET else read_edge_list(source, edges)


def _read_dimacs(reader: DimacsReader, letter: str, edges: Edges) -> EdgeList:
    source = reader.source
    directed = letter == "a"
    weighted_vertices = False
    for number, raw in source.lines():
        if (line := reader.content(number, raw)) is None:
            continue
        first, *words = line.lower().split() or [""]
        if first == "n" and not directed:
            weighted_vertices = True
        elif first != letter or (directed and len(words) != 3):
            reader.refuse(f"expected '{letter} FROM TO{' WEIGHT' * directed}', not {line[:40]!r}")
        else:
            edges.add_numbered(number, words, reader.nodes)
    reader.require_header()
    if weighted_vertices:
        log.warning("%s: the vertices' weights are ignored", source.name)
    graph = edges.graph(reader.nodes, directed=directed)
    fitting = {len(graph.ends)}
    if not directed and reader.links not in fitting:  # an edge may be listed or counted twice
        distinct = np.unique(np.sort(graph.ends, axis=1), axis=0)
        proper = int((distinct[:, 0] != distinct[:, 1]).sum())
        fitting |= {len(distinct), proper, 2 * len(distinct), 2 * proper}
    if reader.links not in fitting:
        reader.refuse_count(len(graph.ends), "; is it cut off?")
    return graph


def _read_gset(source: Source, edges: Edges) -> EdgeList:
    table = ((number, rows.trimmed(cells)) for number, cells in rows.read(source.checked_lines()))
    header_line, counts = next(table, (1, []))
    if len(counts) != 2 or not all(word.isdecimal() and len(word) < 20 for word in counts):
        source.refuse(header_line, "the first line must be the numbers of vertices and of edges")
    vertices, declared = map(int, counts)
    if vertices > MOST_NODES:
        source.refuse(header_line, f"there are more vertices than the limit of {MOST_NODES:,}")
    for number, words in table:
        if len(words) != 3:
            source.refuse(number, "a Gset edge is two vertices and a weight; is the file cut off?")
        edges.add_numbered(number, words, vertices)
    if len(edges.weights) != declared:
        problem = (
            f"this Gset header declares {declared} edges, but the file has {len(edges.weights)}"
        )
        source.refuse(header_line, problem)
    return edges.graph(vertices)


def adopt_graph(value: Any, check_weight: WeightRule = lambda weight: None) -> EdgeList:
    """A NetworkX graph, with its "weight" attributes, or a SciPy sparse matrix's stored entries."""
    if hasattr(value, "tocoo"):
        if len(value.shape) != 2 or value.shape[0] != value.shape[1]:
            raise InputError(f"a graph's matrix must be square, not {value.shape}")
        matrix = value.tocoo(copy=True)
        matrix.sum_duplicates()
        names = list(range(value.shape[0]))
        directed = True
        ends = np.stack([matrix.row, matrix.col], 1)
        weights = matrix.data
    elif hasattr(value, "is_directed"):
        names = list(value.nodes)
        directed = value.is_directed()
        number = {name: n for n, name in enumerate(names)}
        listed = list(value.edges(data="weight", default=1))
        ends = np.array([(number[u], number[v]) for u, v, _ in listed], np.int64)
        weights = [weight for *_, weight in listed]
    else:
        raise InputError(
            f"a graph is a NetworkX graph or a SciPy sparse matrix, not a {type(value).__name__}"
        )
    try:
        weights = np.array(weights, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"an edge's weight is not a number: {error}") from None
    for weight in np.unique(weights).tolist():
        if problem := check_weight(weight) if math.isfinite(weight) else "is not a number":
            raise InputError(f"the weight {weight:g} {problem}")
    return EdgeList(len(names), np.array(ends, np.int32).reshape(-1, 2), weights, names, directed)


def simple_graph(graph: EdgeList, name: str, weighted: bool) -> EdgeList:
    """Undirected, with every edge once and no self-loop, as a notice says."""
    loops = graph.ends[:, 0] == graph.ends[:, 1]
    if loops.any():
        log.warning("%s: self-loops are ignored (%d)", name, loops.sum())
    ends = np.sort(graph.ends[~loops], axis=1)
    weights = graph.weights[~loops]
    keys = ends[:, 0].astype(np.int64) << 32 | ends[:, 1]
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    if not weighted and (weights != 1).any():
        log.warning("%s: the edges' weights are ignored", name)
    elif (differs := weights != weights[first][group]).any():
        u, v = (graph.names[end] if graph.names else end + 1 for end in ends[differs][0])
        raise InputError(f"{name}: the edge {u} - {v} is listed with two different weights")
    if len(first) < len(ends):
        parallel = weighted and len(np.unique(graph.ends[~loops], axis=0)) < len(ends)
        level = logging.WARNING if parallel else logging.INFO  # the other kind is both directions
        log.log(
            level, "%s: an edge that is listed twice counts once (%d)", name, len(ends) - len(first)
        )
    return EdgeList(graph.vertices, ends[first], weights[first], graph.names)
