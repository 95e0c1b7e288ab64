"""Graphs as people bring them: DIMACS, Gset and edge lists, NetworkX graphs and SciPy matrices."""

import logging
import math
import re
import unicodedata
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from openlm.core.errors import InputError
from openlm.files import formats, rows
from openlm.files.dimacs import MOST_LINKS, MOST_NODES, DimacsReader
from openlm.files.sources import Source

log = logging.getLogger(__name__)

WeightRule = Callable[[float], str | None]  # what is wrong with a weight, if anything


@dataclass(frozen=True)
class EdgeList:
    """A graph exactly as it was read, with its vertices numbered from 0."""

    vertices: int
    ends: NDArray[np.int32]  # [edges, 2]: tail and head
    weights: NDArray[np.float64]  # 1 where none was given
    names: Sequence[Any] | None = None  # None: the numbers from 1
    directed: bool = False

    @property
    def size(self) -> int:
        return 1 + self.vertices + len(self.ends)


def read_graph(source: Source, check_weight: WeightRule = lambda weight: None) -> EdgeList:
    """In whichever of the formats the content has."""
    edges = _Edges(source, check_weight)
    by_name = {".col": formats.COL, ".gr": formats.GR}.get(
        re.sub(r".*\.", ".", source.plain_name.lower())
    )
    kind = source.format or by_name
    if kind == formats.GR:
        return _read_dimacs(DimacsReader(source, "sp", "nodes", "arcs"), "a", edges)
    if kind == formats.COL:
        return _read_dimacs(DimacsReader(source, "edge|edges|col", "vertices", "edges"), "e", edges)
    return _read_gset(source, edges) if kind == formats.GSET else _read_edge_list(source, edges)


class _Edges:
    def __init__(self, source: Source, check_weight: WeightRule) -> None:
        self.source, self.check_weight = source, check_weight
        self.ends, self.weights = array("i"), array("d")

    def add(self, line: int, tail: int, head: int, weight: str = "1") -> None:
        try:
            value = math.nan if "_" in weight else float(weight)
        except ValueError:
            value = math.nan
        if problem := self.check_weight(value) if math.isfinite(value) else "is not a number":
            self.source.refuse(line, f"the weight {weight[:40]} {problem}")
        if len(self.weights) == 2 * MOST_LINKS:
            self.source.refuse(line, f"there are more edges than the limit of {MOST_LINKS:,}")
        self.ends.extend((tail, head))
        self.weights.append(value)

    def add_numbered(self, line: int, words: list[str], vertices: int) -> None:
        if len(words) not in (2, 3):
            self.source.refuse(line, "an edge is two vertices and perhaps a weight; is it cut off?")
        for word in words[:2]:
            if not (word.isdecimal() and len(word) < 20 and 1 <= int(word) <= vertices):
                self.source.refuse(
                    line, f"a vertex is a number from 1 to {vertices}, not {word[:40]!r}"
                )
        self.add(line, int(words[0]) - 1, int(words[1]) - 1, *words[2:])

    def graph(self, vertices: int, **more: Any) -> EdgeList:
        ends = np.array(self.ends, np.int32).reshape(-1, 2)
        return EdgeList(vertices, ends, np.array(self.weights, np.float64), **more)


def _read_dimacs(reader: DimacsReader, letter: str, edges: _Edges) -> EdgeList:
    source, directed, weighted_vertices = reader.source, letter == "a", False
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


def _rows(source: Source) -> Iterator[tuple[int, list[str]]]:
    stripped = (
        (number, re.sub(r"\s#\s.*", "", raw).strip().strip("\x1a\ufeff"))
        for number, raw in source.checked_lines()
    )
    lines = ((number, line) for number, line in stripped if line and line[0] not in "#%")
    first = list(islice(lines, 20))
    separator = rows.separator_of([line for _, line in first])
    for number, line in chain(first, lines):
        if any(cells := rows.split(line, separator)):
            yield number, cells


def _edge_rows(source: Source) -> Iterator[tuple[int, list[str]]]:
    """Each edge's cells in order: tail, head and any weight."""
    table = _rows(source)
    line, first = next(table, (1, []))
    heading = rows.trimmed(first)
    order = rows.columns_of(heading)
    if order is None:
        yield from chain([(line, first)] if first else [], table)
        return
    log.info("%s: line %d is read as a heading", source.name, line)
    if unread := [name[:40] for n, name in enumerate(heading) if name and n not in order]:
        advice = "; head one 'weight' to use it" if len(order) == 2 else ""
        log.warning("%s: these columns are ignored: %s%s", source.name, ", ".join(unread), advice)
    as_listed = order == list(range(len(heading)))
    for line, cells in table:
        if as_listed:
            yield line, cells
        elif len(rows.trimmed(cells)) <= len(heading) <= len(cells):
            yield line, [cells[column] for column in order]
        else:
            source.refuse(
                line, f"the heading has {len(heading)} columns, but this has {len(cells)}"
            )


def _read_gset(source: Source, edges: _Edges) -> EdgeList:
    table = ((number, rows.trimmed(cells)) for number, cells in _rows(source))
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


def _read_edge_list(source: Source, edges: _Edges) -> EdgeList:
    """Vertices are in the order of their numbers, or if they have other names, of first mention."""
    numbers: dict[str, int] = {}
    unweighted_line, weighted = 0, False
    for line, cells in _edge_rows(source):
        words = rows.trimmed(cells)
        if len(words) not in (2, 3) or not all(words):
            source.refuse(
                line,
                f"an edge is two names and perhaps a weight, not {str(words)[:60]}: quote a name "
                "with spaces, put # before a title, and give more columns a heading (from,to,...)",
            )
        names = (unicodedata.normalize("NFC", name) for name in words[:2])
        tail, head = (numbers.setdefault(name, len(numbers)) for name in names)
        if len(words) == 2:
            unweighted_line = unweighted_line or line
        weighted |= len(words) == 3
        edges.add(line, tail, head, *words[2:])
    if not numbers:
        source.refuse(1, "the file is empty: it holds no edges")
    if weighted and unweighted_line:
        log.warning("%s, line %d: an edge with no weight counts as 1", source.name, unweighted_line)
    graph = edges.graph(len(numbers), names=list(numbers))
    is_number = [bool(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name)) for name in numbers]
    if (
        len(numbers) > 4
        and not any(is_number[:2])
        and all(is_number[2:])
        and graph.ends[1:].min() > 1
    ):
        source.refuse(
            next(_rows(source))[0], "is this an edge or a heading? Put # before a heading"
        )
    if not all(is_number):
        return graph
    values, renumbered = np.unique([int(name) for name in numbers], return_inverse=True)
    return EdgeList(
        len(values), renumbered[graph.ends].astype(np.int32), graph.weights, values.tolist()
    )


def adopt_graph(value: Any, check_weight: WeightRule = lambda weight: None) -> EdgeList:
    """A NetworkX graph, with its "weight" attributes, or a SciPy sparse matrix's stored entries."""
    if hasattr(value, "tocoo"):
        if len(value.shape) != 2 or value.shape[0] != value.shape[1]:
            raise InputError(f"a graph's matrix must be square, not {value.shape}")
        matrix = value.tocoo(copy=True)
        matrix.sum_duplicates()
        names, directed = list(range(value.shape[0])), True
        ends, weights = np.stack([matrix.row, matrix.col], 1), matrix.data
    elif hasattr(value, "is_directed"):
        names, directed = list(value.nodes), value.is_directed()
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
    ends, weights = np.sort(graph.ends[~loops], axis=1), graph.weights[~loops]
    keys = ends[:, 0].astype(np.int64) << 32 | ends[:, 1]
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    if not weighted and (weights != 1).any():
        log.warning("%s: the edges' weights are ignored", name)
    elif (differs := weights != weights[first][group]).any():
        u, v = (graph.names[end] if graph.names else end + 1 for end in ends[differs][0])
        raise InputError(f"{name}: the edge {u} - {v} is listed with two different weights")
    if len(first) < len(ends):
        log.info("%s: an edge that is listed twice counts once (%d)", name, len(ends) - len(first))
    return EdgeList(graph.vertices, ends[first], weights[first], graph.names)
