"""Which column of an edge list holds what: as the user says, as its heading says, or in order."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from openlm.core.errors import InputError
from openlm.files.column_names import NO_WEIGHTS, choose_weight, column_named, ends_in, weight_in
from openlm.files.graph_settings import GraphSettings
from openlm.files.rows import NUMBER, Row, Table, split

COLUMNS_FLAG = "--columns (task.columns)"
_AMOUNT = re.compile(r"\W{0,2}\d")  # as 7, $5 or 0:05
_MOST_TITLES = 10  # rows


@dataclass(frozen=True)
class Layout:
    tail: int = 0
    head: int = 1
    weight: int | None = 2  # a row may end before it
    direction: int | None = None  # Gephi's column, which says Directed or Undirected
    width: int = 3  # the most cells of a row
    names: Sequence[str] = ()  # of the columns, if there is a heading
    skips_first_row: bool = False
    is_assumed: bool = False  # if true, neither the file nor the user has said what the columns are

    def describe(self, has_weights: bool) -> str:
        roles = {"from": self.tail, "to": self.head, "weight": self.weight if has_weights else None}
        return ", ".join(
            f"{role} = {self.names[at][:40]!r}"
            if at < len(self.names)
            else f"{role} = column {at + 1}"
            for role, at in roles.items()
            if at is not None
        )


def count_titles(table: Table) -> int:
    """The rows at the top that are neither edges nor the heading."""
    rows = table.rows
    for count in range(min(len(rows) - 1, _MOST_TITLES), 0, -1):
        titles, (first, *rest) = rows[:count], rows[count:]
        body = rest or [first]
        is_heading = bool(rest) and ends_in(first.cells) is not None
        is_set_off = first.line > titles[-1].line + 1
        words = {word for row in titles for word in (*row.cells, *row.cells[0].split())}
        shares_name = any(cell in words for row in body for cell in row.cells[:2])
        is_prose = all(
            ends_in(row.cells) is None and not NUMBER.fullmatch(row.cells[0]) for row in titles
        )
        are_narrow = table.separator != " " and not any(any(row.cells[1:2]) for row in titles)
        if len(first.cells) < 2 or not is_prose:
            continue
        if is_heading and (are_narrow or (is_set_off and not shares_name)):
            return count
        are_odd = all(len(row.cells) != len(first.cells) for row in titles)
        stands_out = are_narrow or is_heading or is_set_off or _are_numbers([first, *rest])
        is_like_edge = len(words) == 2 or any(
            len(x.cells) == 3 and _are_numbers([x], slice(2, 3)) for x in titles
        )
        if are_odd and stands_out and not shares_name and (are_narrow or not is_like_edge):
            return count
    return 0


def layout_of(sample: Table, settings: GraphSettings, weight_from: str | None) -> Layout:
    """`sample` holds the file's first rows, and at least one."""
    first, *body = sample.rows
    heading = ["", *first.cells] if _has_row_names(first, body) else first.cells
    names_weight = weight_from not in (None, NO_WEIGHTS)
    if settings.columns is not None:
        layout = _as_told(heading, body, settings)
    elif _is_heading(heading, body) or (names_weight and weight_from in heading):
        return replace(_as_headed(heading, body, weight_from), skips_first_row=True)
    elif heading := _heading_in_comment(sample):
        return _as_headed(heading, sample.rows, weight_from)
    else:
        layout = Layout(is_assumed=True)
    if weight_from is None or any(row.attributes for row in sample.rows):
        return layout
    name = choose_weight(layout.names, (), weight_from)
    return replace(layout, weight=None if name is None else layout.names.index(name))


def flag_naming(heading: Sequence[str]) -> str:
    return f"{COLUMNS_FLAG} {shlex.quote(','.join(cell[:40] for cell in heading))}"


def _are_numbers(rows: Sequence[Row], columns: slice = slice(None)) -> bool:
    cells = [cell for row in rows for cell in row.cells[columns]]
    return bool(cells) and all(map(NUMBER.fullmatch, cells))


def _has_row_names(first: Row, body: Sequence[Row]) -> bool:
    """R writes each row's name in quotes, and no heading above them."""
    are_named = all(row.starts_quoted and len(row.cells) == len(first.cells) + 1 for row in body)
    return bool(body) and are_named and all(row.cells[0].isdecimal() for row in body)


def _is_heading(cells: Sequence[str], body: Sequence[Row]) -> bool:
    """pandas leaves the cell above its index empty. Else it is text above numbers, or named so."""
    has_index = len(cells) > 2 and not cells[0] and all(row.cells[0] for row in body)
    is_over_numbers = _are_numbers(body, slice(2)) or _are_numbers(body, slice(2, len(cells)))
    is_text = len(cells) > 1 and not any(map(NUMBER.fullmatch, cells))
    is_apart = not any(cell in cells for row in body for cell in row.cells)
    is_like_names = any(re.fullmatch(r"(?i)(node|vertex).?\w+", x.cells[0]) for x in body)
    is_named = ends_in(cells) is not None and not (
        is_like_names and cells[0][:4] == body[0].cells[0][:4]
    )
    return has_index or (is_text and is_over_numbers and is_apart) or is_named


def _heading_in_comment(sample: Table) -> list[str]:
    """As NumPy and SNAP write one, just before the first row."""
    first = sample.rows[0]
    before = [text for line, text in sample.comments if line < first.line and '"' not in text]
    cells = split(before[-1].lstrip("#% "), sample.separator) if before else []
    is_prose = not all(cell[:1].isalpha() for cell in cells) or len(cells) != len(first.cells)
    return [] if is_prose or ends_in(cells) is None else cells


def _as_told(heading: list[str], body: Sequence[Row], settings: GraphSettings) -> Layout:
    columns = settings.columns or ()
    if not settings.columns_are_roles or set(columns) < set(heading):
        for name in columns:
            if column_named(heading, name) is None:
                raise InputError(f"{COLUMNS_FLAG} names {name!r}, which is not in this heading")
        tail, head, *weight = (column_named(heading, name) or 0 for name in columns)
        direction = _direction_column(heading, body)
        return Layout(tail, head, next(iter(weight), None), direction, len(heading), heading, True)
    layout = Layout(
        columns.index("from"),
        columns.index("to"),
        columns.index("weight") if "weight" in columns else None,
        width=len(columns),
    )
    ends = heading[layout.tail : layout.tail + 1] + heading[layout.head : layout.head + 1]
    is_edge = any(cell in ends for row in body for cell in row.cells)
    is_text_over_numbers = any(
        _are_numbers(body, slice(at, at + 1)) and not NUMBER.fullmatch(cell)
        for at, cell in enumerate(heading[: len(columns)])
        if columns[at] != "-"
    )
    if not is_edge and (is_text_over_numbers or _is_heading(heading, body)):
        direction = _direction_column(heading, body)
        return replace(layout, names=heading, skips_first_row=True, direction=direction)
    return layout


def _as_headed(heading: list[str], body: Sequence[Row], weight_from: str | None) -> Layout:
    direction = _direction_column(heading, body)
    others = [at for at, name in enumerate(heading) if name and at != direction]
    ends = (0, 1) if heading[:2] == ["u", "v"] else ends_in([x or "index" for x in heading])
    if ends is None:
        weight = column_named(heading, weight_from or "\n") or weight_in(heading)
        if len(rest := [at for at in others if at != weight]) != 2:
            raise InputError(
                "which columns are an edge's two ends? Name them and then any weight, as in "
                + flag_naming([heading[at] for at in others[:3]])
            )
        ends = rest[0], rest[1]
    others = [at for at in others if at not in ends]
    numeric = [
        heading[at]
        for at in others
        if any(_AMOUNT.match(x) for row in body for x in row.cells[at : at + 1])
    ]
    name = choose_weight([heading[at] for at in others], numeric, weight_from)
    weight = None if name is None else heading.index(name)
    return Layout(*ends, weight, direction, len(heading), heading)


def _direction_column(heading: Sequence[str], body: Sequence[Row]) -> int | None:
    if (at := column_named(heading, "type")) is None:
        return None
    values = {cell.lower() for row in body for cell in row.cells[at : at + 1]}
    return at if values and values <= {"directed", "undirected"} else None
