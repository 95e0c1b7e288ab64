"""The formats that declare their counts and number their vertices from 1: DIMACS, Gset, METIS."""

import logging
import re
from itertools import islice

import numpy as np

from openlm.core.errors import InputError
from openlm.files import number_rows, rows
from openlm.files.dimacs import MOST_NODES, DimacsReader
from openlm.files.edges import EdgeList, Edges, undirected_keys
from openlm.files.sources import Source

log = logging.getLogger(__name__)

_DESCRIPTORS = ("d", "v", "x")  # lines of a .col file that say how the graph was generated


def read_col(source: Source, edges: Edges) -> EdgeList:
    reader = DimacsReader(source, "edge|edges|col", "vertices", "edges")
    graph = _read_dimacs(reader, "e", edges)
    if reader.links == len(graph.ends):
        return graph
    keys = np.unique(undirected_keys(graph.ends))  # an edge may be listed or counted twice
    counts = len(keys), int((keys >> 32 != keys & 0xFFFFFFFF).sum())
    if reader.links not in counts:
        if reader.links / 2 not in counts:
            reader.refuse_count(len(graph.ends), "; is it cut off?")
        doubt = "%s has half of the %d edges that it declares: it counts each twice, or is cut off"
        log.warning(doubt, source.name, reader.links)
    return graph


def read_gr(source: Source, edges: Edges) -> EdgeList:
    reader = DimacsReader(source, "sp", "nodes", "arcs")
    graph = _read_dimacs(reader, "a", edges)
    if reader.links != len(graph.ends):
        reader.refuse_count(len(graph.ends), "; is it cut off?")
    return graph


def _read_dimacs(reader: DimacsReader, letter: str, edges: Edges) -> EdgeList:
    directed = letter == "a"
    weighted_vertices = False
    for first_line, chunk in reader.source.chunks():
        if reader.header_line and _add_plain_lines(chunk, letter, edges, reader.nodes):
            continue
        for number, raw in enumerate(chunk.removesuffix("\n").split("\n"), first_line):
            if (line := reader.content(number, raw)) is None:
                continue
            first, *words = line.lower().split() or [""]
            if first in ("n", *_DESCRIPTORS) and not directed:
                weighted_vertices |= first == "n"
            elif first != letter or (directed and len(words) != 3):
                reader.refuse(
                    f"expected '{letter} FROM TO{' WEIGHT' * directed}', not {line[:40]!r}"
                )
            else:
                edges.add_numbered(number, words, reader.nodes)
    reader.require_header()
    if weighted_vertices:
        log.warning("%s: the vertices' weights are ignored", reader.source.name)
    return edges.graph(reader.nodes, directed=directed)


def _add_plain_lines(chunk: str, letter: str, edges: Edges, vertices: int) -> bool:
    """All at once, if each line is the letter and then numbers."""
    text = f"\n{chunk.rstrip()}"
    numbers = number_rows.parse_numbers(text.replace(f"\n{letter} ", "\n"))
    if numbers is None or not len(numbers) == text.count("\n") == text.count(f"\n{letter} "):
        return False
    return (letter == "e" or numbers.shape[1] == 3) and edges.add_plain(numbers, vertices)


def read_binary_col(source: Source, edges: Edges) -> EdgeList:
    """The length of a preamble, that preamble, and the bits of the matrix's lower triangle."""
    with source.open() as stream:
        preamble = stream.read(int(stream.readline())).decode(errors="replace")
        header = re.search(r"^p\s+\w+\s+(\d{1,7})\s+(\d{1,18})", preamble, re.MULTILINE)
        if header is None:
            source.refuse(2, "the preamble has no header, as 'p edge VERTICES EDGES'")
        vertices = int(header[1])
        for vertex in range(vertices):
            row = stream.read(vertex // 8 + 1)
            if len(row) <= vertex // 8:
                source.refuse(2, f"the matrix ends at vertex {vertex + 1}; is the file cut off?")
            others = np.flatnonzero(np.unpackbits(np.frombuffer(row, np.uint8), count=vertex + 1))
            if len(others):
                edges.add_plain(np.stack([np.full(len(others), vertex), others], 1) + 1.0, vertices)
    if int(header[2]) not in (len(edges.weights), 2 * len(edges.weights)):
        source.refuse(
            2, f"the header declares {header[2]} edges, but the file has {len(edges.weights)}"
        )
    return edges.graph(vertices)


def read_gset(source: Source, edges: Edges) -> EdgeList:
    separator = rows.separator_of(list(islice(rows.content_lines(source.checked_lines()), 20)))
    start = rows.Table(separator).read(islice(source.checked_lines(), 1000)).rows
    header_line, counts, *_ = start[0] if start else rows.Row(1, [])
    if len(counts) != 2 or not all(word.isdecimal() and len(word) < 20 for word in counts):
        source.refuse(header_line, "the first line must be the numbers of vertices and of edges")
    vertices, declared = map(int, counts)
    if vertices > MOST_NODES:
        source.refuse(header_line, f"there are more vertices than the limit of {MOST_NODES:,}")
    if not edges.add_plain(
        number_rows.numbers_from(source, header_line + 1, separator, 3), vertices
    ):
        for number, words, *_ in rows.Table(separator).read(source.checked_lines()).rows[1:]:
            if len(words) != 3:
                source.refuse(
                    number, "a Gset edge is two vertices and a weight; is the file cut off?"
                )
            edges.add_numbered(number, words, vertices)
    if len(edges.weights) != declared:
        source.refuse(
            header_line,
            f"this Gset header declares {declared} edges, but the file has {len(edges.weights)}; "
            "if it is an edge, use --format (task.format) edges",
        )
    return edges.graph(vertices)


def read_metis(source: Source, edges: Edges) -> EdgeList:
    try:
        return _read_metis(source, edges)
    except InputError as error:  # only its suffix may have said that it is one
        advice = "If this is no METIS file, say what it is with --format (task.format)"
        raise InputError(f"{error}\n{advice}") from None


def _read_metis(source: Source, edges: Edges) -> EdgeList:
    """After the counts, each vertex has a line with its neighbours, which may be empty."""
    lines = (
        (n, line.split()) for n, line in source.checked_lines() if not line.lstrip().startswith("%")
    )
    header_line, header = next(((n, words) for n, words in lines if words), (1, []))
    if not re.fullmatch(r"\d{1,7} \d{1,18}( [01]{1,3}( \d{1,3})?)?", " ".join(header), re.ASCII):
        source.refuse(header_line, "expected the numbers of vertices and of edges")
    vertices, declared = int(header[0]), int(header[1])
    has_sizes, has_vertex_weights, has_weights = map(int, "".join(header[2:3]).zfill(3))
    skipped = has_sizes + has_vertex_weights * int("".join(header[3:]) or 1)
    if skipped:
        log.warning("%s: the vertices' weights are ignored", source.name)
    for vertex, (number, words) in enumerate(lines, 1):
        if words and vertex > vertices:
            source.refuse(number, f"there are more lines than the {vertices} vertices")
        if has_weights and len(words[skipped:]) % 2:
            source.refuse(number, "a neighbour lacks its weight; is the file cut off?")
        for at in range(skipped, len(words), 1 + has_weights):
            edges.add_numbered(number, [str(vertex), *words[at : at + 1 + has_weights]], vertices)
    both_ways = edges.graph(vertices)
    is_forward = both_ways.ends[:, 0] < both_ways.ends[:, 1]
    forward, backward = (
        np.sort(undirected_keys(both_ways.ends[x])) for x in (is_forward, ~is_forward)
    )
    if len(forward) != declared or not np.array_equal(forward, backward):
        problem = (
            f"each of the {declared} edges must be listed at both its ends. Is the file cut off?"
        )
        source.refuse(header_line, problem)
    return EdgeList(vertices, both_ways.ends[is_forward], both_ways.weights[is_forward])
