"""Edge lists: tables with an edge in each row, and with any names for the vertices."""

import math
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from openlm.files import number_rows, rows
from openlm.files.column_names import NO_WEIGHTS, choose_weight
from openlm.files.edges import EdgeList, Edges
from openlm.files.graph_settings import SEPARATORS, GraphSettings
from openlm.files.headings import COLUMNS_FLAG, Layout, count_titles, flag_naming, layout_of
from openlm.files.jsonlines import located
from openlm.files.rows import NUMBER, Row, Table
from openlm.files.sources import Source

_SAMPLE = 1000  # lines, from which the separator and the columns are told
_SEPARATOR_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces"}
_ARROW = re.compile(r"<?[-=]+>?|:")
_MISSING = re.compile(r"-+|#?n/?a|nan|null|none|inf(inity)?", re.IGNORECASE)
_JOINED_ENDS = re.compile(r"\w+<?-+>?\w+ [-\d.]+")  # and a weight
_DECIMAL_COMMA = re.compile(r'(("[^"]*"|[^\s,"]+) +){2}-?\d+,\d+')  # after two names and spaces


@dataclass(frozen=True)
class _Declared:
    """What the comments of a SNAP or a KONECT file say."""

    directed: bool = False
    bipartite: bool = False  # each side then numbers its vertices from 1
    is_konect: bool = False  # its columns are the two ends, a weight and a time
    edges: int = 0


def read_edge_list(
    source: Source, edges: Edges, settings: GraphSettings, weight_from: str | None
) -> tuple[EdgeList, str]:
    """The graph, and how it was read.

    Vertices are in the order of their numbers, or if they have other names, of first mention.
    """
    separator, skipped_lines = _separator(source, settings)

    def table_of(most_lines: int | None) -> Table:
        table = Table(separator, settings.columns is None, settings.format in SEPARATORS)
        return table.read(islice(source.checked_lines(), skipped_lines, most_lines))

    if len((sample := table_of(_SAMPLE)).rows) < 2:
        sample = table_of(None)
    if not sample.rows:
        source.refuse(*min(sample.faults, default=(1, "the file is empty: it holds no edges")))
    titles = count_titles(sample)
    del sample.rows[:titles]
    first_line = sample.rows[0].line
    declared = _declared(source, sample)
    with located(source, first_line):
        layout = layout_of(sample, settings, weight_from)
    if declared.is_konect and layout.is_assumed:
        layout = Layout(weight=layout.weight, width=4)
    graph = _read_numbers(source, sample, layout, edges, declared)
    if graph is None:
        if (table := table_of(None)).faults:
            source.refuse(*min(table.faults))
        del table.rows[:titles]
        graph = _read_names(source, table, layout, edges, declared, weight_from)
    if settings.columns is None and (question := _open_question(sample, layout, graph, settings)):
        source.refuse(first_line, question)
    if len(graph.ends) < declared.edges:
        problem = f"it declares {declared.edges} edges, but has {len(graph.ends)}; is it cut off?"
        source.refuse(1, f"{problem} If it is meant to be a part, correct that comment")
    has_weights = any(len(row.cells) > (layout.weight or math.inf) for row in sample.rows)
    sides = "bipartite " if declared.bipartite else ""
    how = f"a {sides}list of edges, separated by {_SEPARATOR_NAMES[separator]}"
    start = f", from line {first_line} on" if titles else ""
    return graph, f"{how}{start} ({layout.describe(has_weights or layout.weight == 0)})"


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
    has_both = all("," in rows.marks_in(re.sub(r";\s*-?\d+,\d+$", "", line)) for line in lines)
    advice = "Say so with --format (task.format)"
    if separator == "," and all(re.fullmatch(_DECIMAL_COMMA, x) for x in with_commas):
        question = "is the comma a decimal one, or does it separate two names?"
        source.refuse(1, f"{question} {advice} spaces or csv")
    if separator == "," and all(re.fullmatch(r"\d+,\d+ +\d+,\d+", line) for line in lines):
        source.refuse(1, f"do spaces separate the cells, or commas? {advice} spaces or csv")
    if separator == ";" and has_both:
        source.refuse(1, f"do semicolons separate the cells, or commas? {advice} semicolons or csv")
    return separator, 0


def _declared(source: Source, sample: Table) -> _Declared:
    comments = "\n".join(text for line, text in sample.comments if line < sample.rows[0].line)
    if konect := re.match(r"% ?(asym|sym|bip)\b[ \t]*(\w*)", comments):
        if konect[2] == "dynamic":
            source.refuse(1, "in a dynamic network, rows also remove edges, which is not read")
        count = re.search(r"^% (\d{1,18}) \d+ \d+$", comments, re.MULTILINE)
        edges = int(count[1]) if count else 0
        return _Declared(konect[1] == "asym", konect[1] == "bip", is_konect=True, edges=edges)
    is_directed = re.search(r"^[#%]\s*directed\b", comments, re.IGNORECASE | re.MULTILINE)
    counts = re.search(r"^# Nodes: \d+\s+Edges: (\d{1,18})", comments, re.MULTILINE)
    return _Declared(bool(is_directed), edges=int(counts[1]) if counts else 0)


def _read_numbers(
    source: Source, sample: Table, layout: Layout, edges: Edges, declared: _Declared
) -> EdgeList | None:
    """The quick way, for rows of nothing but numbers. None leaves the file to `_read_names`."""
    body = sample.rows[layout.skips_first_row :]
    width = len(body[0].cells) if body else 0
    if not max(layout.tail, layout.head, len(layout.names) - 1) < width <= layout.width:
        return None
    if any(len(row.cells) != width or "" in row.cells for row in body):
        return None
    numbers = number_rows.numbers_from(source, body[0].line, sample.separator, width)
    if numbers is None or not number_rows.are_whole(ends := numbers[:, [layout.tail, layout.head]]):
        return None
    if sample.separator == ";" and not number_rows.are_whole(numbers):
        return None  # a point may mark thousands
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
    source: Source,
    table: Table,
    layout: Layout,
    edges: Edges,
    declared: _Declared,
    weight_from: str | None,
) -> EdgeList:
    body = table.rows[layout.skips_first_row :]
    if layout.skips_first_row:  # files that were joined repeat their heading
        body = [row for row in body if row.cells != table.rows[0].cells]
    if not body:
        source.refuse(1, "the file is empty: it holds no edges")
    all_ends = [_ends(source, row, layout) for row in body]
    weights = _weights(source, body, layout, weight_from, table.separator)
    at = layout.direction
    one_way = [at is not None and "".join(x.cells[at : at + 1]).lower() == "directed" for x in body]
    is_mixed = any(one_way) and not all(one_way)
    numbers: dict[str, int] = {}
    for row, ends, weight, is_one_way in zip(body, all_ends, weights, one_way, strict=True):
        tail, head = (numbers.setdefault(name, len(numbers)) for name in ends)
        edges.add(row.line, tail, head, weight)
        if is_mixed and not is_one_way:
            edges.add(row.line, head, tail, weight)
    declared = replace(declared, directed=declared.directed or any(one_way))
    graph = edges.graph(len(numbers), list(numbers), declared.directed)
    if not table.is_literal and (doubt := _doubtful_name(numbers)):
        line = next(row.line for row, ends in zip(body, all_ends, strict=True) if doubt[0] in ends)
        flag = f"--format (task.format) {rows.FORMAT_NAMES[table.separator]}"
        source.refuse(
            line, f"is {doubt[0][:40]!r} {doubt[1]}? If it is a name of its own, add {flag}"
        )
    whole = [rows.whole_number(name) for name in numbers]
    if None not in whole:
        return _numbered(np.array(whole, np.int64)[graph.ends], graph.weights, declared)
    return graph


def _doubtful_name(names: Collection[str]) -> tuple[str, str] | None:
    """One that may be a slip of the hand, and what it would then be."""
    texts = [name for name in names if not NUMBER.fullmatch(name)]
    if len(texts) < len(names) and texts and all(map(_MISSING.fullmatch, texts)):
        return texts[0], "a missing vertex"
    seen: dict[str, str] = {}
    for name in names:
        plain = unicodedata.normalize("NFKC", name)
        if (
            first := seen.setdefault(plain.casefold().rstrip(".") if plain[2:] else plain, name)
        ) != name:
            return name, f"the same as {first[:40]!r}"
    return None


def _ends(source: Source, row: Row, layout: Layout) -> list[str]:
    cells = row.cells
    if len(cells) > layout.width and not layout.is_assumed:
        problem = f"there are {layout.width} columns, but this row has {len(cells)} cells"
        advice = f"quote a cell that holds the separator, or give all roles with {COLUMNS_FLAG}"
        source.refuse(row.line, f"{problem}: {advice}")
    if not 2 <= len(cells) <= (2 if row.attributes else layout.width):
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


def _weights(
    source: Source, body: list[Row], layout: Layout, weight_from: str | None, separator: str
) -> list[str]:
    """Each row's, as Python writes a number."""
    at = layout.weight
    texts = [row.cells[at] if at is not None and at < len(row.cells) else "" for row in body]
    if any(row.attributes for row in body):
        values = [row.named_values() for row in body]
        names = list(dict.fromkeys(name for own in values for name in own))
        numeric = [x for x in names if any(NUMBER.fullmatch(own.get(x, "")) for own in values)]
        with located(source, body[0].line):
            name = choose_weight(names, numeric, weight_from)
        texts = [own.get(name or "", "") for own in values]
    elif layout.is_assumed and len(body[0].cells) == 3 and not NUMBER.fullmatch(body[0].cells[2]):
        source.refuse(
            body[0].line,
            f"the weight {body[0].cells[2][:40]} is not a number. Put # before a heading, or use "
            f"{flag_naming(body[0].cells)}. To skip this column, use --columns from,to,-",
        )
    if any(texts) and not all(texts):
        source.refuse(
            body[texts.index("")].line,
            "this edge has no weight, and others have one. Give it one, or count each edge as 1 "
            f"with --weight-from (task.weight_from) {NO_WEIGHTS}",
        )
    # Where semicolons separate the cells, a point may mark thousands.
    for mark, other in [(",", "."), (".", ",")][: 1 + (separator == ";")]:
        marked = [text for text in texts if mark in text and NUMBER.fullmatch(text)]
        may_be_thousands = all(re.fullmatch(r"-?[1-9]\d{0,2}.\d{3}", text) for text in marked)
        if marked and (may_be_thousands or any(other in text for text in texts)):
            problem = (
                f"is the {mark} in {marked[0][:40]} a decimal mark, or does it mark thousands?"
            )
            source.refuse(body[texts.index(marked[0])].line, f"{problem} Write it as 1250 or 1.25")
    return [text.replace(",", ".") if NUMBER.fullmatch(text) else text or "1" for text in texts]


def _open_question(
    sample: Table, layout: Layout, graph: EdgeList, settings: GraphSettings
) -> str | None:
    """What only the user can say of the first row or of the columns, now that all has been read."""
    first, names = sample.rows[0].cells, graph.names or ()
    either = (
        f"is this an edge or a heading? For a heading use {flag_naming(first)}, and for an edge "
        f"--columns {'from,to,weight' if len(first) == 3 else 'from,to'}"
    )
    if layout.skips_first_row:
        return either if len(first) == 2 and any(name in names for name in first) else None
    if not layout.is_assumed or len(graph.ends) < 2:
        return None
    is_like_pandas = first in (["0", "1"], ["0", "1", "2"]) and sample.separator != " "
    is_apart = not np.isin(graph.ends[0], graph.ends[1:]).any()
    is_text = not any(map(NUMBER.fullmatch, first)) and not sample.rows[0].attributes
    if is_apart and (is_like_pandas or is_text):
        return either
    if settings.format is None and _may_be_counts(first, graph):
        return (
            "is this an edge, or the numbers of vertices and edges? For an edge use "
            "--format (task.format) edges. Put # before counts, or for METIS use --format metis"
        )
    if _may_number_rows(sample):
        return (
            f"does the first column number the rows, or name vertices? Use {COLUMNS_FLAG} "
            "-,from,to or from,to,weight"
        )
    if all(_JOINED_ENDS.fullmatch(" ".join(row.cells)) for row in sample.rows):
        return (
            "are the numbers weights? Then give each end a cell of its own. If they are vertices, "
            f"use {COLUMNS_FLAG} from,to"
        )
    return None


def _may_be_counts(first: list[str], graph: EdgeList) -> bool:
    """METIS lists each edge twice, which in a ring makes as many rows as there are edges."""
    vertices, edges = map(rows.whole_number, first) if len(first) == 2 else (None, None)
    others = [(graph.names or ())[at] for at in np.unique(graph.ends[1:])]
    highest = max((name for name in others if isinstance(name, int)), default=0)
    count = len(graph.ends) - 1
    fits = vertices is not None and max(highest, len(others)) <= vertices
    return fits and edges in (count, count / 2)


def _may_number_rows(sample: Table) -> bool:
    """As pandas and R do. A path or a ring also counts up, but so does its second column."""
    table = [list(map(rows.whole_number, row.cells)) for row in sample.rows]
    may_be_export = sample.separator != " " or sample.rows[0].starts_quoted
    if not may_be_export or len(table) < 3 or any(len(row) != 3 or row[2] is None for row in table):
        return False
    first, second, _ = map(list, zip(*table, strict=True))
    counts_up = any(first == list(range(n, n + len(first))) for n in (0, 1))
    return counts_up and second[:-1] != first[1:]
