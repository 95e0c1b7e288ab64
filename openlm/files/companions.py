"""Telling a graph from the notes and lists of names that come with it in a folder or an archive."""

import re
from itertools import islice

from openlm.core.errors import InputError
from openlm.files import formats, rows
from openlm.files.column_names import ends_in
from openlm.files.sources import Source

_NAMES = re.compile(
    r"(readme|licen[cs]e|copying|notes?|meta|ent)\b.*|(.*[\W_])?(names|labels|nodes|vertices)(\.\w+)?",
    re.IGNORECASE,
)


def is_companion(source: Source, is_told: bool) -> bool:
    """Only a file without a keyword or a heading can be one.

    Unless the user `is_told` the format, a file that could be a graph or notes is refused.
    """
    if source.format not in (None, formats.CSV, formats.EDGE_LIST):
        return False
    lines = list(islice(rows.content_lines(source.lines()), 200))
    table = [row.cells for row in rows.Table(rows.separator_of(lines)).read(enumerate(lines)).rows]
    if any(map(ends_in, table[:1])):
        return False
    if _NAMES.fullmatch(source.plain_name):
        return True
    first, second = ({cells[at] for cells in table if len(cells) > 1} for at in (0, 1))
    is_text = not all(any(map(rows.NUMBER.fullmatch, column)) for column in (first, second))
    if len(first | second) <= 2 or not is_text or not first.isdisjoint(second) or is_told:
        return False
    if len(first) == len(second) == len(table):  # each word is there once, as in a list of names
        return True
    raise InputError(
        f"is {source.name} a graph, or notes? No name is in both of its columns. For a graph "
        "add --format (task.format) edges, and else move it out of the folder"
    )
