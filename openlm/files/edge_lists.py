"""Edge lists: tables with an edge in each row, and with any names for the vertices."""

import logging
import re
import shlex
import unicodedata
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from openlm.files import number_rows, rows
from openlm.files.edges import EdgeList, Edges
from openlm.files.graph_settings import SEPARATORS, GraphSettings
from openlm.files.headings import COLUMNS_FLAG, Layout, layout_of
from openlm.files.rows import NUMBER, Row, Table
from openlm.files.sources import Source

log = logging.getLogger(__name__)

_SAMPLE = 1000  # lines, from which the separator and the columns are told
_SEPARATOR_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces"}
_ARROW = re.compile(r"<?[-=]+>?|:")
_DECIMAL_COMMA = re.compile(r'(("[^"]*"|[^\s,"]+) +){2}-?\d+,\d+')  # after two names and spaces


@dataclass(frozen=True)
class _Declared:
    """What the comments of a SNAP or a KONECT file say."""

    directed: bool = False
    bipartite: bool = False  # each side then numbers its vertices from 1
    is_konect: bool = False  # its columns are the two ends, a weight and a time
    edges: int = 0


def read_edge_list(source: Source, edges: Edges, settings: GraphSettings) -> tuple[EdgeList, str]:
    """The graph, and how it was read.

    Vertices are in the order of their numbers, or if they have other names, of first mention.
    """
    separator, skipped_lines = _separator(source, settings)

    def table_of(most_lines: int | None) -> Table:
        lines = islice(source.checked_lines(), skipped_lines, most_lines)
        return Table(separator, settings.weight_from or "weight", settings.columns is None).read(
            lines
        )

    sample = table_of(_SAMPLE)
    if len(sample.rows) < 2:
        sample = table_of(None)
    _check_table(source, sample)
    declared = _declared(source, sample)
    layout = layout_of(source, sample, settings)
    if declared.is_konect and layout.is_assumed:
        layout = Layout(width=4)
    graph = _read_numbers(source, sample, layout, edges, declared)
    if graph is None:
        table = table_of(None)
        _check_table(source, table, is_whole=True)
        graph = _read_names(source, table, layout, edges, declared)
    _question_first_row(source, sample, layout, graph, settings)
    if layout.is_assumed:
        _question_columns(source, sample)
    if len(graph.ends) < declared.edges:
        doubt = "%s declares %d edges, but has %d; is it cut off?"
        log.warning(doubt, source.name, declared.edges, len(graph.ends))
    has_weights = layout.weight is not None and any(
        len(x.cells) > layout.weight for x in sample.rows
    )
    sides = "bipartite " if declared.bipartite else ""
    how = f"a {sides}list of edges, separated by {_SEPARATOR_NAMES[separator]}"
    return graph, f"{how} ({layout.describe(has_weights)})"


def _separator(source: Source, settings: GraphSettings) -> tuple[str, int]:
    """It comes with the number of lines to skip: Excel may declare it on a line of its own."""
    lines = list(islice(rows.content_lines(source.checked_lines()), 20))
    declared = re.fullmatch(r'"?sep=([,;\t])"?', next(source.checked_lines(), (1, ""))[1])
    if settings.format in SEPARATORS:
        return SEPARATORS[settings.format], int(bool(declared))
    if declared:
        return declared[1], 1
    lines = lines or [line for _, line in islice(source.checked_lines(), 20)]
    separator = rows.separator_of(lines)
    with_commas = [line for line in lines if "," in rows.marks_in(line)]
    if separator == "," and all(re.fullmatch(_DECIMAL_COMMA, x) for x in with_commas):
        source.refuse(
            1,
            "is the comma a decimal one, or does it separate two names? Say so with --format "
            "(task.format) spaces or csv",
        )
    has_both = all("," in rows.marks_in(re.sub(r";\s*-?\d+,\d+$", "", line)) for line in lines)
    if separator == ";" and has_both:
        doubt = "%s is split at its semicolons: for its commas, use --format (task.format) csv"
        log.warning(doubt, source.name)
    return separator, 0


def _check_table(source: Source, table: Table, is_whole: bool = False) -> None:
    if table.unreadable_line and (is_whole or not table.rows):
        source.refuse(table.unreadable_line, "a quote opens here, and is never closed")
    if not table.rows:
        source.refuse(1, "the file is empty: it holds no edges")
    for doubt, line in table.doubts.items() if is_whole else ():
        log.warning("%s, line %d: %s", source.name, line, doubt)


def _declared(source: Source, sample: Table) -> _Declared:
    comments = "\n".join(text for line, text in sample.comments if line < sample.rows[0].line)
    if konect := re.match(r"% ?(asym|sym|bip)\b[ \t]*(\w*)", comments):
        if konect[2] == "dynamic":
            source.refuse(1, "in a dynamic network, rows also remove edges, which is not read")
        return _Declared(konect[1] == "asym", konect[1] == "bip", is_konect=True)
    is_directed = re.search(r"^[#%]\s*directed\b", comments, re.IGNORECASE | re.MULTILINE)
    counts = re.search(r"^# Nodes: \d+\s+Edges: (\d{1,18})", comments, re.MULTILINE)
    return _Declared(bool(is_directed), edges=int(counts[1]) if counts else 0)


def _read_numbers(
    source: Source, sample: Table, layout: Layout, edges: Edges, declared: _Declared
) -> EdgeList | None:
    """The quick way, for rows of nothing but numbers. None leaves the file to `_read_names`."""
    body = sample.rows[layout.skips_first_row :]
    width = len(body[0].cells) if body else 0
    if not max(layout.tail, layout.head) < width <= layout.width or (
        layout.names and width < len(layout.names)
    ):
        return None
    if any(len(row.cells) != width or "" in row.cells for row in body):
        return None
    numbers = number_rows.numbers_from(source, body[0].line, sample.separator, width)
    if numbers is None or not number_rows.are_whole(ends := numbers[:, [layout.tail, layout.head]]):
        return None
    has_weights = layout.weight is not None and layout.weight < width
    weights = numbers[:, layout.weight].copy() if has_weights else np.ones(len(numbers))
    return _numbered(ends.astype(np.int64), weights, declared) if edges.allows(weights) else None


def _numbered(
    ends: NDArray[np.int64], weights: NDArray[np.float64], declared: _Declared
) -> EdgeList:
    if declared.bipartite:
        left, right = (np.unique(side, return_inverse=True) for side in ends.T)
        names = [f"left {n}" for n in left[0].tolist()] + [f"right {n}" for n in right[0].tolist()]
        places = np.stack([left[1], len(left[0]) + right[1]], 1)
        return EdgeList(len(names), places.astype(np.int32), weights, names)
    values, places = np.unique(ends.ravel(), return_inverse=True)
    places = places.astype(np.int32).reshape(-1, 2)
    return EdgeList(len(values), places, weights, values.tolist(), declared.directed)


def _read_names(
    source: Source, table: Table, layout: Layout, edges: Edges, declared: _Declared
) -> EdgeList:
    body = table.rows[layout.skips_first_row :]
    if layout.skips_first_row:  # files that were joined repeat their heading
        body = [row for row in body if row.cells != table.rows[0].cells]
    if not body:
        source.refuse(1, "the file is empty: it holds no edges")
    weights = _weights(source, body, layout)
    one_way = [
        layout.direction is not None
        and row.cells[layout.direction :][:1]
        and row.cells[layout.direction].lower() == "directed"
        for row in body
    ]
    is_mixed = any(one_way) and not all(one_way)
    numbers: dict[str, int] = {}
    for row, weight, is_one_way in zip(body, weights, one_way, strict=True):
        ends = _ends(source, row, layout)
        tail, head = (numbers.setdefault(name, len(numbers)) for name in ends)
        edges.add(row.line, tail, head, weight)
        if is_mixed and not is_one_way:
            edges.add(row.line, head, tail, weight)
    declared = replace(declared, directed=declared.directed or any(one_way))
    graph = edges.graph(len(numbers), list(numbers), declared.directed)
    whole = [rows.whole_number(name) for name in numbers]
    if None not in whole:
        return _numbered(np.array(whole, np.int64)[graph.ends], graph.weights, declared)
    return graph


def _ends(source: Source, row: Row, layout: Layout) -> list[str]:
    cells = row.cells
    if len(cells) > layout.width and not layout.is_assumed:
        problem = f"there are {layout.width} columns, but this row has {len(cells)} cells"
        source.refuse(row.line, f"{problem}: quote a cell that holds the separator")
    if len(cells) > layout.width or len(cells) < 2:
        source.refuse(
            row.line,
            f"an edge is two names and perhaps a weight, not {str(cells)[:60]}. Is the file cut "
            f"off? Else quote a name with spaces, put # before a title, or use {COLUMNS_FLAG}, as "
            "from,to,-,weight, or --format (task.format)",
        )
    ends = [cells[at] if at < len(cells) else "" for at in (layout.tail, layout.head)]
    if not all(ends):
        source.refuse(row.line, "a cell is empty, where an edge needs a vertex")
    has_arrow = len(cells) == 3 and _ARROW.fullmatch(cells[1])
    if layout.is_assumed and (has_arrow or ends[0].endswith(":")):
        problem = "an edge is two names, with no arrow or colon between them"
        source.refuse(row.line, f"{problem}: {COLUMNS_FLAG} from,-,to skips an arrow")
    return [unicodedata.normalize("NFC", name) for name in ends]


def _weights(source: Source, body: list[Row], layout: Layout) -> list[str]:
    """Each row's, as Python writes a number."""
    at = layout.weight
    texts = [row.cells[at] if at is not None and at < len(row.cells) else "" for row in body]
    if layout.is_assumed and len(body[0].cells) == 3 and not NUMBER.fullmatch(texts[0]):
        source.refuse(
            body[0].line,
            f"the weight {texts[0][:40]} is not a number. Put # before a heading, or use "
            f"{_naming(body[0].cells)}. To skip this column, use --columns from,to,-",
        )
    if any(texts) and not all(texts):
        line = body[texts.index("")].line
        log.warning("%s, line %d: an edge with no weight counts as 1", source.name, line)
    with_commas = [text for text in texts if "," in text and NUMBER.fullmatch(text)]
    may_be_thousands = all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text) for text in with_commas)
    if with_commas and (may_be_thousands or any("." in text for text in texts)):
        problem = f"is the comma in {with_commas[0][:40]} a decimal one, or does it mark thousands?"
        source.refuse(
            body[texts.index(with_commas[0])].line, f"{problem} Write the weights without commas"
        )
    return [text.replace(",", ".") if NUMBER.fullmatch(text) else text or "1" for text in texts]


def _naming(heading: list[str]) -> str:
    """The flag which says that this row is a heading."""
    return f"{COLUMNS_FLAG} {shlex.quote(','.join(cell[:40] for cell in heading))}"


def _question_first_row(
    source: Source, sample: Table, layout: Layout, graph: EdgeList, settings: GraphSettings
) -> None:
    """An edge, a heading and a line of counts can look alike. The rest of the file may tell."""
    line, first, _ = sample.rows[0]
    names = graph.names or ()
    as_heading = _naming(first)
    either = f"is this an edge or a heading? Put # before a heading, or use {as_heading}"
    if layout.skips_first_row:
        if settings.columns is None and len(first) == 2 and any(name in names for name in first):
            source.refuse(line, f"{either}; for an edge, use --columns from,to")
        return
    if layout.names or len(graph.ends) < 2:
        return

    def warn(what: str, remedy: str) -> None:
        log.warning("%s, line %d is read as an edge: if it %s, %s", source.name, line, what, remedy)

    is_apart = not np.isin(graph.ends[0], graph.ends[1:]).any()
    if is_apart and not any(map(NUMBER.fullmatch, first)):
        if len(names) > 4 and all(NUMBER.fullmatch(str(name)) for name in names[2:]):
            source.refuse(line, f"{either}; move an edge further down")
        warn("is a heading", f"put # before it, or use {as_heading}")
    elif not layout.is_assumed:
        return
    elif first in (["0", "1"], ["0", "1", "2"]) and (is_apart or sample.separator != " "):
        warn("is a heading, as pandas writes one", f"use {as_heading}")
    elif _may_be_counts(first, graph):
        warn("holds the counts", "put # before it, or for METIS use --format (task.format) metis")


def _may_be_counts(first: list[str], graph: EdgeList) -> bool:
    """METIS lists each edge twice, which in a ring makes as many rows as there are edges."""
    if len(first) != 2:
        return False
    vertices, edges = map(rows.whole_number, first)
    highest = (graph.names or ())[graph.ends[1:].max()]
    fits = vertices is not None and not (isinstance(highest, int) and highest > vertices)
    return fits and edges in (len(graph.ends) - 1, (len(graph.ends) - 1) / 2)


def _question_columns(source: Source, sample: Table) -> None:
    """Without a heading, the columns are taken in order. Some tables suggest another meaning."""
    first, second = ([row.cells[at] for row in sample.rows] for at in (0, 1))
    widths = {len(row.cells) for row in sample.rows}
    counts_rows = any(first == list(map(str, range(n, n + len(first)))) for n in (0, 1))
    may_be_export = sample.separator != " " or sample.rows[0].starts_quoted
    doubt = None
    if counts_rows and may_be_export and widths == {3} and len(first) > 2:
        doubt = (
            f"the first column is read as a vertex: "
            f"if it numbers the rows, use {COLUMNS_FLAG} -,from,to"
        )
    elif (
        widths == {2}
        and all(map(NUMBER.fullmatch, second))
        and not any(map(NUMBER.fullmatch, first))
    ):
        doubt = (
            "the numbers are read as vertices: if they are weights, give each end a cell of its own"
        )
    elif all(re.fullmatch(r"\d+ +\d+", cell) for cell in second):
        doubt = (
            "the second column's names are pairs of numbers: "
            "if spaces separate the ends, use --format spaces"
        )
    if doubt is not None:
        log.warning("%s: %s", source.name, doubt)
