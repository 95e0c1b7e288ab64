"""Which column of an edge list holds what: as the user says, as its heading says, or in order."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from openlm.files.column_names import column_named, ends_in, weight_in
from openlm.files.graph_settings import GraphSettings
from openlm.files.rows import NUMBER, Row, Table, split
from openlm.files.sources import Source

log = logging.getLogger(__name__)

COLUMNS_FLAG = "--columns (task.columns)"
_WEIGHT_FLAG = "--weight-from (task.weight_from)"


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


def layout_of(source: Source, sample: Table, settings: GraphSettings) -> Layout:
    """`sample` holds the file's first rows, and at least one."""
    first, *body = sample.rows
    heading = first.cells
    if _has_row_names(first, body):
        heading = ["", *heading]
    if settings.columns is not None:
        layout = _as_told(source, first.line, heading, body, settings)
    elif (
        _is_heading(heading, body)
        or column_named(heading, settings.weight_from or "\n") is not None
    ):
        layout = replace(_as_headed(source, heading, body, settings), skips_first_row=True)
    elif heading := _heading_in_comment(sample):
        layout = _as_headed(source, heading, sample.rows, settings)
    else:
        layout = Layout(is_assumed=True)
    if settings.weight_from is None or sample.has_attribute:
        return layout
    if (weight := column_named(layout.names, settings.weight_from)) is None:
        has = f"; it has {', '.join(filter(None, layout.names))}" if layout.names else ""
        source.refuse(first.line, f"no column is headed {settings.weight_from!r}{has}")
    return replace(layout, weight=weight)


def _numeric_columns(rows: Sequence[Row]) -> set[int]:
    """Those with at least one number."""
    return {at for row in rows for at, cell in enumerate(row.cells) if NUMBER.fullmatch(cell)}


def _has_row_names(first: Row, body: Sequence[Row]) -> bool:
    """R writes each row's name in quotes, and no heading above them."""
    are_named = all(row.starts_quoted and len(row.cells) == len(first.cells) + 1 for row in body)
    return bool(body) and are_named and all(row.cells[0].isdecimal() for row in body)


def _is_heading(cells: Sequence[str], body: Sequence[Row]) -> bool:
    """pandas leaves the cell above its index empty. OSMnx calls the ends u and v."""
    has_index = len(cells) > 2 and not cells[0]
    is_u_and_v = list(cells[:2]) == ["u", "v"] and 0 in _numeric_columns(body)
    return has_index or is_u_and_v or ends_in(cells) is not None


def _heading_in_comment(sample: Table) -> list[str]:
    """As NumPy and SNAP write one, just before the first row."""
    first = sample.rows[0]
    before = [text for line, text in sample.comments if line < first.line and '"' not in text]
    cells = split(before[-1].lstrip("#% "), sample.separator) if before else []
    return cells if len(cells) == len(first.cells) and ends_in(cells) in ((0, 1), (1, 0)) else []


def _as_told(
    source: Source, line: int, heading: list[str], body: Sequence[Row], settings: GraphSettings
) -> Layout:
    columns = settings.columns or ()
    if not settings.columns_are_roles:
        for name in columns:
            if column_named(heading, name) is None:
                source.refuse(line, f"{COLUMNS_FLAG} names {name!r}, which is not in this heading")
        tail, head, *weight = (column_named(heading, name) or 0 for name in columns)
        direction = _direction_column(heading, body)
        return Layout(tail, head, next(iter(weight), None), direction, len(heading), heading, True)
    layout = Layout(
        columns.index("from"),
        columns.index("to"),
        columns.index("weight") if "weight" in columns else None,
        width=len(columns),
    )
    is_text_over_numbers = any(
        at < len(heading) and not NUMBER.fullmatch(heading[at])
        for at in _numeric_columns(body)
        if at == layout.weight or all(at in _numeric_columns([row]) for row in body)
    )
    ends = heading[layout.tail : layout.tail + 1] + heading[layout.head : layout.head + 1]
    is_edge = any(cell in ends for row in body for cell in row.cells)
    if not is_edge and (is_text_over_numbers or _is_heading(heading, body)):
        direction = _direction_column(heading, body)
        return replace(layout, names=heading, skips_first_row=True, direction=direction)
    return layout


def _as_headed(
    source: Source, heading: list[str], body: Sequence[Row], settings: GraphSettings
) -> Layout:
    def warn(doubt: str) -> None:
        log.warning("%s: %s", source.name, doubt)

    weight = weight_in(heading)
    if settings.weight_from is not None:
        weight = column_named(heading, settings.weight_from)
    direction = _direction_column(heading, body)
    others = [at for at, name in enumerate(heading) if name and at not in (weight, direction)]
    ends = ends_in([name if name else "index" for name in heading])
    if ends is None or weight in ends:
        if len(others) < 2:
            source.refuse(
                1, f"the heading names no two ends of an edge: say which with {COLUMNS_FLAG}"
            )
        ends = others[0], others[1]
        if heading[:2] != ["u", "v"]:
            names = " to ".join(repr(heading[at][:40]) for at in ends)
            warn(f"an edge is taken to lead from {names}: if not, say so with {COLUMNS_FLAG}")
    others = [at for at in others if at not in ends]
    numeric = [at for at in others if at in _numeric_columns(body)]
    width = len(heading)
    if weight is None and width == 2 and any(len(row.cells) == 3 for row in body):
        weight, width = 2, 3
        warn(
            f"the third column has no heading, and is read as the weight: "
            f"if the first names the rows, use {COLUMNS_FLAG} -,from,to"
        )
    elif (
        weight is None
        and settings.weight_from is None
        and _may_be_weight(heading, others, numeric, ends)
    ):
        weight = others.pop()
        warn(
            f"the column {heading[weight][:40]!r} is read as the weight: "
            f"{_WEIGHT_FLAG} confirms that, and {COLUMNS_FLAG} can leave it out"
        )
    if others:
        advice = f"; {_WEIGHT_FLAG} makes one the weight" if numeric and weight is None else ""
        warn(f"these columns are ignored: {', '.join(heading[at][:40] for at in others)}{advice}")
    return Layout(*ends, weight, direction, width, heading)


def _may_be_weight(
    heading: Sequence[str], others: list[int], numeric: list[int], ends: tuple[int, int]
) -> bool:
    """Whether there is just one more column, of numbers, and it does not number the rows."""
    if len(others) != 1 or others != numeric:
        return False
    return others[0] > max(ends) and heading[others[0]].lower() not in ("id", "index", "key")


def _direction_column(heading: Sequence[str], body: Sequence[Row]) -> int | None:
    at = column_named(heading, "type")
    values = (
        {row.cells[at].lower() for row in body if at < len(row.cells)} if at is not None else set()
    )
    return at if values and values <= {"directed", "undirected"} else None
