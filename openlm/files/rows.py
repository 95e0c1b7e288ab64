"""The rows of an edge list: what separates their cells, and what a heading says of the columns."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

_MARKS = ";\t,"
_TAIL = r"(source|src|from|origin|tail|start)\w*|(node|vertex|id)[ _]?[1a]"
_HEAD = r"(target|dst|dest|to|head|end)\w*|(node|vertex|id)[ _]?[2b]"
_WEIGHT = "weight|w|cost"
_WEIGHT_ATTRIBUTE = r"""["']weight["']: *(?:np\.\w+\()?([^,})]+)"""


def content_lines(numbered: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    stripped = (
        (number, re.sub(r"\s#\s.*", "", raw).strip().strip("\x1a\ufeff"))
        for number, raw in numbered
    )
    return ((number, line) for number, line in stripped if line and line[0] not in "#%")


def read(numbered: Iterable[tuple[int, str]]) -> Iterator[tuple[int, list[str]]]:
    rest = content_lines(numbered)
    first = list(islice(rest, 20))
    separator = separator_of([line for _, line in first])
    for number, line in chain(first, rest):
        if any(cells := split(line, separator)):
            yield number, cells


def separator_of(lines: Sequence[str]) -> str:
    """The mark that most of the lines have, outside of quotes. A name may hold the others."""
    bare = [re.sub(r'"[^"]*"', "", _without_attributes(line)) for line in lines]
    counts = {mark: sum(mark in line for line in bare) for mark in _MARKS}
    mark = max(counts, key=counts.__getitem__)
    return mark if 2 * counts[mark] >= len(lines) else " "


def split(line: str, separator: str) -> list[str]:
    """A line's cells. One that lacks the file's separator is split by its own."""
    line = _without_attributes(line)
    if separator not in line:
        separator = separator_of([line])
    if '"' in line:
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except csv.Error:
            cells = [line]
    else:
        cells = line.split(None if separator == " " else separator)
    cells = [cell.strip() for cell in cells]
    return cells if separator in ";," else [cell for cell in cells if cell]


def trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells that a spreadsheet leaves at a row's end."""
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells[:end]


def _without_attributes(line: str) -> str:
    """NetworkX writes each edge's attributes as a dictionary. Only the weight is kept."""
    if not line.endswith("}"):
        return line
    line, _, attributes = line.partition("{")
    return line + "".join(re.findall(_WEIGHT_ATTRIBUTE, attributes)[:1])


def has_unread_attributes(text: str) -> bool:
    return bool(re.search(r"""[{,] ?["'](?!weight["'])\w{1,40}["']: """, text))


def whole_number(name: str) -> int | None:
    """Also as pandas and NumPy write one from a float: 2.0, or 2.000000e+00."""
    if plain := re.fullmatch(r"(0|-?[1-9][0-9]{0,17})(\.0+)?", name):
        return int(plain[1])
    if re.fullmatch(r"-?[0-9]\.[0-9]+e\+(0[0-9]|1[0-4])", name) and float(name).is_integer():
        return int(float(name))
    return None


def columns_of(row: Sequence[str]) -> list[int] | None:
    """If the row is a heading, the columns of the tail, the head and any weight."""
    if any(re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?", cell) for cell in row):
        return None
    tails, heads, weights = (
        [column for column, cell in enumerate(row) if re.fullmatch(role, cell, re.IGNORECASE)]
        for role in (_TAIL, _HEAD, _WEIGHT)
    )
    if len(row) == 3 and (weights == [2] or (tails, heads) == ([0], [1])):
        return [1, 0, 2] if (tails, heads) == ([1], [0]) else [0, 1, 2]
    return tails + heads + weights if len(tails) == len(heads) == 1 >= len(weights) else None
