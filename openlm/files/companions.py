"""Telling a graph from the notes and lists of names that come with it in a folder or an archive."""

import re
from itertools import islice

from openlm.files import formats, rows
from openlm.files.column_names import ends_in
from openlm.files.sources import Source

_NAMES = re.compile(
    r"(readme|licen[cs]e|copying|notes?|meta|ent)\b.*|(.*[\W_])?(names|labels|nodes|vertices)(\.\w+)?",
    re.IGNORECASE,
)


def is_companion(source: Source) -> bool:
    """Only a file without a keyword can be one: by its name, or as no word is in both columns."""
    if source.format not in (None, formats.CSV, formats.EDGE_LIST):
        return False
    lines = list(islice(rows.content_lines(source.lines()), 200))
    separator = rows.separator_of(lines)
    table = [row.cells for row in rows.Table(separator).read(enumerate(lines)).rows]
    if table and ends_in(table[0]) is not None:
        return False
    if _NAMES.fullmatch(source.plain_name):
        return True
    pairs = [cells[:2] for cells in table if len(cells) > 1]
    first, second = {pair[0] for pair in pairs}, {pair[1] for pair in pairs}
    is_text = not any(map(rows.NUMBER.fullmatch, first)) or not any(
        map(rows.NUMBER.fullmatch, second)
    )
    has_no_repeats = len(pairs) in (len(first), len(second))
    return (
        len(pairs) > 1
        and is_text
        and first.isdisjoint(second)
        and (has_no_repeats or separator == " ")
    )
