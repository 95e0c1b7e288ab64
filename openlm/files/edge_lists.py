"""Plain edge lists, with any vertex names and perhaps a heading."""

import logging
import unicodedata
from collections.abc import Iterator
from itertools import chain

import numpy as np

from openlm.files import rows
from openlm.files.edges import EdgeList, Edges
from openlm.files.sources import Source

log = logging.getLogger(__name__)

_EDGE_OR_HEADING = "is this an edge or a heading? Put # before a heading"


def read_edge_list(source: Source, edges: Edges) -> EdgeList:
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
        if len(words) == 3 and not edges.weights and words[2].isalpha():
            source.refuse(
                line, f"the weight {words[2][:40]} is not a number; put # before a heading"
            )
        edges.add(line, tail, head, *words[2:])
    if not numbers:
        source.refuse(1, "the file is empty: it holds no edges")
    if weighted and unweighted_line:
        log.warning("%s, line %d: an edge with no weight counts as 1", source.name, unweighted_line)
    graph = edges.graph(len(numbers), names=list(numbers))
    whole = [rows.whole_number(name) for name in numbers]
    _question_first_row(source, graph, whole)
    if None in whole:
        return graph
    values, renumbered = np.unique(np.array(whole, np.int64), return_inverse=True)
    return EdgeList(
        len(values), renumbered[graph.ends].astype(np.int32), graph.weights, values.tolist()
    )


def _question_first_row(source: Source, graph: EdgeList, whole: list[int | None]) -> None:
    """An edge, a heading and a line of counts can look alike. The rest of the file may tell."""
    line, cells = next(rows.read(source.checked_lines()))
    first = rows.trimmed(cells)
    names = graph.names or ()
    if rows.columns_of(first):
        if len(first) == 2 and any(name in names for name in first):
            source.refuse(line, f"{_EDGE_OR_HEADING}, or move an edge further down")
    elif len(graph.ends) > 2 and graph.ends[1:].min() > 1 and whole[:2] == [None, None]:
        if len(whole) > 4 and None not in whole[2:]:
            source.refuse(line, _EDGE_OR_HEADING)
        log.warning(
            "%s, line %d is read as an edge: if it is a heading, put # before it", source.name, line
        )
    elif len(first) == 2 and None not in whole:
        vertices, count = (rows.whole_number(name) or 0 for name in first)
        highest = max((whole[end] or 0 for end in np.unique(graph.ends[1:])), default=0)
        if count == len(graph.ends) - 1 and highest <= vertices:
            log.warning(
                "%s, line %d is read as an edge: if it holds the counts, put # before it",
                source.name,
                line,
            )


def _edge_rows(source: Source) -> Iterator[tuple[int, list[str]]]:
    """Each edge's cells in order: tail, head and any weight."""
    if rows.has_unread_attributes(next(rows.content_lines(source.checked_lines()), (1, ""))[1]):
        log.warning("%s: of the edges' attributes, only 'weight' is read", source.name)
    table = rows.read(source.checked_lines())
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
