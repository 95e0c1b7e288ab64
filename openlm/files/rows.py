"""From the lines of a table to its rows of cells. What the cells mean is in `headings.py`."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

COMMENT_MARKS = "#%"
NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")
# NetworkX ends each line with the edge's attributes, and writes a tuple as Python does.
_ATTRIBUTES = re.compile(r"""(?<=[\s,;])\{(["'].*:.*)?\}$""")
_WORD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\([^()]*\)(?!\S)|\S+)')
_BEFORE_REMARK = re.compile(r'((?:[^"]|"[^"]*")*?)(\s#\s|(?<=\d) +#)')
_PAST_THE_END = "\ue000"


class Row(NamedTuple):
    line: int
    cells: list[str]  # without the empty ones that a spreadsheet leaves at the end
    starts_quoted: bool = False


@dataclass
class Table:
    separator: str  # a space stands for any run of white space
    attribute: str = "weight"  # which of NetworkX's attributes becomes a row's last cell
    may_align: bool = True  # whether several tabs in a row may be one separator
    rows: list[Row] = field(default_factory=list)
    comments: list[tuple[int, str]] = field(default_factory=list)
    doubts: dict[str, int] = field(default_factory=dict)  # each warning, with its first line
    unreadable_line: int = 0  # where a quote opens that is never closed
    has_attribute: bool = False

    def read(self, numbered: Iterable[tuple[int, str]]) -> "Table":
        """A # may start a comment or belong to a name, so those lines wait for all the others."""
        lines = iter(numbered)
        waiting = []
        for number, raw in lines:
            line = raw.strip(" ")
            if line.strip()[:1] in COMMENT_MARKS or ("#" in line and _BEFORE_REMARK.match(line)):
                waiting.append((number, line))
            else:
                self._add(number, line, (f"{text}\n" for _, text in lines))
        names = {cell for row in self.rows for cell in row.cells} if waiting else set()
        first_row = self.rows[0] if self.rows else Row(0, ["", ""])
        heads = [self._before_remark(line)[1] for _, line in waiting]
        known = names.union(*(cells[:-1] for cells in heads))
        has_remarks = any(len(cells) > 1 and cells[-1] in known for cells in heads)
        for number, line in waiting:
            if line.strip().startswith(tuple(COMMENT_MARKS)):
                self._add_comment_or_row(number, line, names, first_row)
            elif line.strip():
                self._add_row_with_mark(number, line, has_remarks)
        self.rows.sort()
        self._drop_aligning_tabs()
        return self

    def _add(self, number: int, line: str, following: Iterable[str] = ()) -> None:
        attribute = []
        if line.endswith("}") and (found := _ATTRIBUTES.search(line)):
            line, attribute = line[: found.start() - 1], self._attribute_in(number, found[0])
        separator = self.separator
        if separator != " " and separator not in line and '"' not in line:
            separator = separator_of([line])
            if not all(map(NUMBER.fullmatch, split(line, separator))):
                doubt = "this row lacks the file's separator, so it is split at its own"
                self.doubts.setdefault(doubt, number)
        try:
            cells = split(line, separator, following)
        except csv.Error:
            self.unreadable_line = self.unreadable_line or number
            return
        if cells:
            self.rows.append(Row(number, cells + attribute, line.startswith('"')))

    def _attribute_in(self, number: int, dictionary: str) -> list[str]:
        pattern = rf"""["']{re.escape(self.attribute)}["']: *(?:np\.\w+\()?["']?([^,}})"']+)"""
        values = re.findall(pattern, dictionary)[:1]
        self.has_attribute |= bool(values)
        if not values and dictionary != "{}":
            doubt = (
                f"of the edges' attributes, only {self.attribute!r} is read: "
                "--weight-from (task.weight_from) names another"
            )
            self.doubts.setdefault(doubt, number)
        return values

    def _add_comment_or_row(self, number: int, line: str, names: set[str], first_row: Row) -> None:
        text = line.strip()
        cells = _split_alone(text, self.separator)
        is_like_row = len(cells) == len(first_row.cells) > 1 and text[1] not in f" \t{text[0]}"
        if is_like_row and (cells[0] in names or cells[1][:1] == text[0]):
            self._add(number, line)
            return
        self.comments.append((number, text))
        if is_like_row and (number > first_row.line or not names.isdisjoint(cells)):
            doubt = "this is skipped as a comment, but looks like a row"
            self.doubts.setdefault(f"{doubt}: quote a name that starts with # or %", number)

    def _before_remark(self, line: str) -> tuple[str, list[str]]:
        """The text and the cells before a # that could begin a comment at the end of a row."""
        found = None if line.strip()[:1] in COMMENT_MARKS else _BEFORE_REMARK.match(line)
        return (found[1], _split_alone(found[1], self.separator)) if found else ("", [])

    def _add_row_with_mark(self, number: int, line: str, has_remarks: bool) -> None:
        """`has_remarks` is true if some such # follows a name that other rows have without it."""
        before, cells = self._before_remark(line)
        stands_apart = self.separator in (" ", line[len(before)])
        if len(cells) > 1 and (stands_apart or NUMBER.fullmatch(cells[-1])):
            self._add(number, before)
            return
        is_remark = len(cells) > 1 and has_remarks
        reading = "a comment: quote it if it belongs to a name" if is_remark else "part of a name"
        self.doubts.setdefault(f"the text from # on is read as {reading}", number)
        self._add(number, before if is_remark else line)

    def _drop_aligning_tabs(self) -> None:
        """Several tabs in a row only line the columns up if that leaves all rows equally long."""
        if self.separator != "\t" or not self.may_align or not self.rows:
            return
        has_index = not self.rows[0].cells[0] and self.rows[-1].cells[0]  # as pandas writes one
        if not has_index and any("" in row.cells for row in self.rows):
            filled = [row._replace(cells=list(filter(None, row.cells))) for row in self.rows]
            if len({len(row.cells) for row in filled}) == 1:
                self.rows = filled


def content_lines(numbered: Iterable[tuple[int, str]]) -> Iterator[str]:
    stripped = (line.strip() for _, line in numbered)
    return (line for line in stripped if line and line[0] not in COMMENT_MARKS)


def marks_in(line: str) -> set[str]:
    """The tabs, semicolons and commas that could separate the line's cells."""
    line = re.sub(r"^([^\s,;]+ +[^\s,;]+( +[^\s,;]+)?) +# .*", r"\1", line)  # a row, and a comment
    bare = re.sub(r'"[^"]*"|\([^()]*\)|\s#\s[^,;\t]*$', "x", _ATTRIBUTES.sub("", line))
    has_tab = any("\t" in part.strip() for part in re.split("[,;]", bare))
    return set(bare) & set("\t;," if has_tab else ";,")


def separator_of(lines: Sequence[str]) -> str:
    """The mark that most of the lines have. A name may hold the others."""
    marks = list(map(marks_in, lines))
    counts = {mark: sum(mark in own for own in marks) for mark in "\t;,"}
    best = max(counts, key=counts.__getitem__)
    if best == "\t" and all(re.fullmatch(r"[-\d.\s]+", line) for line in lines):
        return " " if any(re.search(r"\d +[-\d]", line) for line in lines) else best
    return best if lines and 2 * counts[best] >= len(lines) else " "


def split(line: str, separator: str, following: Iterable[str] = ()) -> list[str]:
    """A quoted cell is text. If it holds a line break, it goes on in the `following` lines."""
    if separator == " ":
        if '"' not in line and "(" not in line:
            return line.split()
        return [bare or quoted.replace('""', '"') for quoted, bare in _WORD.findall(line)]
    if '"' in line:
        lines = chain([f"{line}\n"], following, [_PAST_THE_END])
        cells = next(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        if cells[-1].endswith(_PAST_THE_END):
            raise csv.Error("a quote is never closed")
    else:
        cells = line.split(separator)
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _split_alone(line: str, separator: str) -> list[str]:
    try:
        return split(line, separator)
    except csv.Error:
        return []


def whole_number(name: str) -> int | None:
    """Also as pandas, NumPy and R write one from a float: 2.0, 2.000000e+00 or 1e+05."""
    if plain := re.fullmatch(r"(0|-?[1-9][0-9]{0,17})(\.0+)?", name):
        return int(plain[1])
    if re.fullmatch(r"-?[0-9](\.[0-9]+)?e\+(0[0-9]|1[0-4])", name) and float(name).is_integer():
        return int(float(name))
    return None
