"""From the lines of a table to its rows of cells. What the cells mean is in `headings.py`."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import NamedTuple

COMMENT_MARKS = ("#", "%")
FORMAT_NAMES = {",": "csv", "\t": "tsv", ";": "semicolons", " ": "spaces"}  # by their separators
NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")
# NetworkX ends each line with the edge's attributes, and writes a tuple as Python does.
_ATTRIBUTES = re.compile(r"""(?<=[\s,;])\{(["'].*:.*)?\}$""")
_ATTRIBUTE = re.compile(r"""["']([^"']+)["']: *(?:np\.\w+\()?["']?([^,})"']+)""")
_WORD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\([^()]*\)(?!\S)|\S+)')
_BEFORE_REMARK = re.compile(r'((?:[^"]|"[^"]*")*?)(\s#\s|(?<=\d) +#)')
_PAST_THE_END = "\ue000"


class Row(NamedTuple):
    line: int
    cells: list[str]  # without the empty ones that a spreadsheet leaves at the end
    starts_quoted: bool = False
    attributes: str = ""  # NetworkX's dictionary

    def named_values(self) -> dict[str, str]:
        return dict(_ATTRIBUTE.findall(re.sub(r"\{[^{}]*\}", "x", self.attributes[1:])))


@dataclass
class Table:
    separator: str  # a space stands for any run of white space
    may_align: bool = True  # whether several tabs in a row may be one separator
    is_literal: bool = False  # whether a # that could belong to a name does so
    rows: list[Row] = field(default_factory=list)
    comments: list[tuple[int, str]] = field(default_factory=list)
    faults: list[tuple[int, str]] = field(default_factory=list)  # lines that cannot be settled

    def read(self, numbered: Iterable[tuple[int, str]]) -> "Table":
        """A # may start a comment or belong to a name, so those lines wait for all the others."""
        lines = iter(numbered)
        marked, remarked = [], []
        for number, raw in lines:
            line = raw.strip(" ")
            if line.lstrip().startswith(COMMENT_MARKS):
                marked.append((number, line.strip()))
            elif "#" in line and (remark := _BEFORE_REMARK.match(line)):
                remarked.append((number, line, remark[1]))
            else:
                self._add(number, line, (f"{text}\n" for _, text in lines))
        if remarked:
            self._add_rows_with_remarks(remarked)
        if marked:
            self._add_comments_or_rows(marked)
        self.rows.sort()
        self._drop_aligning_tabs()
        return self

    def _add(self, number: int, line: str, following: Iterable[str] = ()) -> None:
        attributes = ""
        if line.endswith("}") and (found := _ATTRIBUTES.search(line)):
            line, attributes = line[: found.start() - 1], found[0]
        try:
            cells = split(line, self.separator, following)
        except csv.Error:
            self.faults.append((number, "a quote opens here, and is never closed"))
            return
        if len(cells) == 1 and '"' not in line:  # no name holds only numbers and separators
            own = split(line, separator_of([line]))
            cells = own if all(map(NUMBER.fullmatch, own)) else cells
        if cells:
            self.rows.append(Row(number, cells, line.startswith('"'), attributes))

    def _add_rows_with_remarks(self, lines: list[tuple[int, str, str]]) -> None:
        """Each line comes with the text before a # that could begin a comment."""
        cells_of = partial(_split_alone, separator=self.separator)
        names = {cell for _, line, _ in lines for cell in cells_of(line)[:-1]}
        for number, line, before in lines:
            cells = cells_of(before)
            stands_apart = self.separator in (" ", line[len(before)])
            if len(cells) > 1 and (stands_apart or NUMBER.fullmatch(cells[-1])):
                self._add(number, before)
                continue
            self._add(number, line)
            whole = cells_of(line)
            is_name = len(cells) < 2 or len(whole) > len(cells) or names.issuperset(whole[-1:])
            if not (is_name or self.is_literal):
                self._doubt(number, "does the # begin a comment, or belong to the name?")

    def _add_comments_or_rows(self, lines: list[tuple[int, str]]) -> None:
        """A line can only be a row if it has a row's shape, and no space after its mark."""
        split_lines = [(*one, _split_alone(one[1], self.separator)) for one in lines]
        widths = {len(row.cells) for row in self.rows} or {2, 3}
        shaped = {
            number: cells
            for number, text, cells in split_lines
            if len(cells) in widths - {1} and text[1] not in f" \t{text[0]}"
        }
        names = {cell for row in self.rows for cell in row.cells}
        names.update(cells[1] for cells in shaped.values())
        marks = {name[:1] for name in names}
        plain_names = {cell for row in self.rows for cell in row.cells[:2]}
        are_numbers = bool(plain_names) and all(map(NUMBER.fullmatch, plain_names))
        for number, text, cells in split_lines:
            if number in shaped and (cells[0] in names or cells[1][:1] == text[0]):
                self._add(number, text)
                continue
            first = "".join(cells[:1])[1:]
            is_left_out = first in plain_names or first.lower() in ("from", "source")
            is_comment = text[0] not in marks and (are_numbers or is_left_out)
            if number not in shaped or is_comment:
                self.comments.append((number, text))
            else:
                self._add(number, text)
                if not self.is_literal:
                    self._doubt(number, "is this a comment, or an edge?")

    def _doubt(self, number: int, question: str) -> None:
        advice = (
            f"For names, quote them or add --format (task.format) {FORMAT_NAMES[self.separator]}. "
            "A comment is a line that begins with # and a space"
        )
        self.faults.append((number, f"{question} {advice}"))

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
    if re.fullmatch(r"-?[0-9](\.[0-9]+)?[eE]\+(0[0-9]|1[0-4])", name) and float(name).is_integer():
        return int(float(name))
    return None
