"""Reading MPS files, free or fixed. Whatever is not understood is refused, and never left out."""

import math
import re
from collections.abc import Callable, Container

import numpy as np

from openlm.core.errors import InputError
from openlm.files.sources import Source
from openlm.problems.programs.linear import Builder, LinearProgram

_NOT_LINEAR = {
    **dict.fromkeys(["QUADOBJ", "QMATRIX", "QSECTION", "QCMATRIX"], "products of variables"),
    **dict.fromkeys(["SOS", "SETS"], "special ordered sets"),
    "INDICATORS": "indicator constraints",
    "GENCONS": "general constraints",
    "PWLOBJ": "a piecewise-linear cost",
    "CSECTION": "cones",
}
_FIXED_FIELDS = [(1, 3), (4, 12), (14, 22), (24, 36), (39, 47), (49, 61)]
_FIXED_GAPS = (0, 3, 12, 13, 22, 23, 36, 37, 38, 47, 48)
_AT_ONCE = 2**18  # words
_OBJECTIVE, _FREE = -1, -2  # in place of a row's number


def read_mps(source: Source) -> LinearProgram:
    return _Reader(source).read()


class _Reader(Builder):
    """A method that reads a line raises `ValueError` if it cannot."""

    def __init__(self, source: Source) -> None:
        super().__init__()
        self.source = source
        self.numbers: dict[str, int] = {}  # of the rows
        self.objective: str | None = None
        self.sides: dict[int, float] = {}
        self.ranges: dict[int, float] = {}
        self.set_names: dict[str, str] = {}
        self.has_spaced_names = False
        self.waiting: list[str] = []  # a variable, a row and a number for each entry of COLUMNS
        self.marked: list[int] = []  # the entries at which whole variables begin and end

    def read(self) -> LinearProgram:
        sections: dict[str, Callable[[list[str]], None]] = {
            **dict.fromkeys(["ROWS", "LAZYCONS", "USERCUTS"], self._row),
            **dict.fromkeys(["OBJSENSE", "OBJSENS"], self._sense),
            "NAME": self._unexpected,
            "OBJNAME": self._objective_name,
            "COLUMNS": self._column,
            "RHS": lambda words: self._by_row("RHS", words, self.sides),
            "RANGES": lambda words: self._by_row("RANGES", words, self.ranges),
            "BOUNDS": self._bound,
            "ENDATA": self._unexpected,
        }
        section, number, is_plain = "NAME", 1, False
        try:
            for number, line in self.source.checked_lines():  # noqa: B007 - the error names it
                words = line.split()
                if is_plain and len(words) in (3, 5) and line[0] != "*" and "MARKER" not in line:
                    self._entries(words)
                    continue
                if not words:
                    continue
                if line[0] == "*":
                    if sense := re.match(r"\*SENSE:\s*(\w+)", line):  # as PuLP writes it
                        self._sense([sense[1]])
                elif _begins_section(line, words, sections):
                    self._add_waiting()
                    section = words[0].upper()
                    is_plain = section == "COLUMNS" and not self.has_spaced_names
                    if section.startswith("OBJ") and words[1:]:
                        sections[section](words[1:])
                elif section in _NOT_LINEAR:
                    raise ValueError(f"it has {_NOT_LINEAR[section]}, and must be linear")
                else:
                    sections[section](self._fields(section, line, words))
            if section != "ENDATA":
                raise ValueError("the file ends without ENDATA; is it cut off?")
        except ValueError as error:
            if isinstance(error, InputError):
                raise
            self.source.refuse(number, str(error)[:300])
        try:
            return self._finished()
        except ValueError as error:
            raise InputError(f"{self.source.name}: {error}") from None

    def _fields(self, section: str, line: str, words: list[str]) -> list[str]:
        """Only in the fixed format may a name hold a space. The rows' names show that."""
        may_be_spaced = self.has_spaced_names or (section == "ROWS" and len(words) > 2)
        if not may_be_spaced or any(line[at : at + 1].strip() for at in _FIXED_GAPS):
            return words
        self.has_spaced_names = True
        return [field for start, end in _FIXED_FIELDS if (field := line[start:end].strip())]

    def _unexpected(self, words: list[str]) -> None:
        raise ValueError(f"{words[0]!r} is in no section of an MPS file")

    def _sense(self, words: list[str]) -> None:
        if not re.fullmatch("(max|min)(imi[sz]e|imum)?", " ".join(words), re.IGNORECASE):
            raise ValueError(f"the sense must be MAX or MIN, not {' '.join(words)!r}")
        self.maximize = words[0].upper().startswith("MAX")

    def _objective_name(self, words: list[str]) -> None:
        if self.numbers:
            raise ValueError("OBJNAME must come before ROWS")
        self.objective = " ".join(words)

    def _row(self, words: list[str]) -> None:
        kind = words[0].upper()
        if kind == "N" and len(words) == 6:
            raise ValueError("it has several objectives, and must have one")
        if len(words) != 2 or kind not in ("N", "L", "G", "E"):
            raise ValueError(f"a row is N, L, G or E, and a name, not {' '.join(words)!r}")
        if (name := words[1]) in self.numbers:
            raise ValueError(f"there are two rows called {name}")
        if kind == "N":
            self.objective = self.objective or name
            self.numbers[name] = _OBJECTIVE if name == self.objective else _FREE
        else:
            bounds = -math.inf if kind == "L" else 0, math.inf if kind == "G" else 0
            self.numbers[name] = self.add_row(name, *bounds)

    def _column(self, words: list[str]) -> None:
        if len(words) not in (3, 5):
            raise ValueError("expected a variable, and one or two pairs of a row and a number")
        if words[1] in ("'MARKER'", "MARKER") and words[1] not in self.numbers:
            if (marker := words[2].strip("'")) not in ("INTORG", "INTEND"):
                raise ValueError(f"a marker is INTORG or INTEND, not {marker}")
            self.marked.append(len(self.waiting) // 3)
            if (marker == "INTORG") != len(self.marked) % 2:
                raise ValueError(f"the marker {marker} is out of turn")
        else:
            self._entries(words)

    def _entries(self, words: list[str]) -> None:
        if len(words) == 5:
            words.insert(3, words[0])
        self.waiting += words
        if len(self.waiting) > _AT_ONCE:
            self._add_waiting()

    def _add_waiting(self) -> None:
        names, row_names, texts = (self.waiting[first::3] for first in range(3))
        columns = np.fromiter(map(self.variables.__getitem__, names), np.int32, len(names))
        try:
            rows = np.fromiter(map(self.numbers.__getitem__, row_names), np.int32, len(names))
            values = np.fromiter(
                map(float, _plain(" ".join(texts)).split()), np.float64, len(names)
            )
        except (KeyError, ValueError) as error:
            problem = f"ROWS has no row {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{self.source.name}: in COLUMNS, {str(problem)[:200]}") from None
        is_marked = np.searchsorted(self.marked, np.arange(len(names)), "right") % 2 == 1
        self.whole.update(np.unique(columns[is_marked]).tolist())
        self.add_entries(rows[rows >= 0], columns[rows >= 0], values[rows >= 0])
        is_cost = rows == _OBJECTIVE
        self.costs += zip(columns[is_cost].tolist(), values[is_cost].tolist(), strict=True)
        self.waiting, self.marked = [], [0] * (len(self.marked) % 2)

    def _number_of(self, row: str) -> int:
        if (number := self.numbers.get(row)) is None:
            raise ValueError(f"ROWS has no row {row}")
        return number

    def _by_row(self, section: str, words: list[str], values: dict[int, float]) -> None:
        if len(words) not in (2, 3, 4, 5):
            raise ValueError("expected one or two pairs of a row and a number")
        if len(words) % 2:
            self._check_one_set(section, words.pop(0))
        for name, text in zip(words[::2], words[1::2], strict=True):
            row, value = self._number_of(name), _number(text)
            if values.setdefault(row, value) != value and row != _FREE:
                raise ValueError(f"{section} gives the row {name} two values")

    def _check_one_set(self, section: str, name: str) -> None:
        if (first := self.set_names.setdefault(section, name)) != name:
            raise ValueError(f"{section} has the two sets {first} and {name}: keep one")

    def _bound(self, words: list[str]) -> None:
        kind, *rest = words
        kind = kind.upper()
        if kind in ("SC", "SI"):
            raise ValueError("it has a semi-continuous variable, and must be linear")
        has_value = kind in ("UP", "LO", "FX", "UI", "LI")
        if not (has_value or kind in ("FR", "MI", "PL", "BV")) or not has_value < len(rest) <= 3:
            raise ValueError(f"this is no bound: {' '.join(words)!r}")
        has_value |= len(rest) == 3 or (
            rest[0] in self.variables and rest[-1] not in self.variables
        )
        value = _number(rest.pop()) if has_value else 0.0
        if len(rest) == 2:
            self._check_one_set("BOUNDS", rest[0])
        if (column := self.variables.get(rest[-1])) is None:
            raise ValueError(f"COLUMNS has no variable {rest[-1]}")
        if kind in ("BV", "UI", "LI"):
            self.whole.add(column)
        if kind in ("LO", "LI", "FX", "BV", "FR", "MI"):
            self.least[column] = {"BV": 0, "FR": -math.inf, "MI": -math.inf}.get(kind, value)
        if kind in ("UP", "UI", "FX", "BV", "FR", "PL"):
            self.most[column] = {"BV": 1, "FR": math.inf, "PL": math.inf}.get(kind, value)

    def _finished(self) -> LinearProgram:
        if self.objective is not None and self.numbers.get(self.objective) != _OBJECTIVE:
            raise ValueError(f"OBJNAME names {self.objective}, which is no row of the kind N")
        for column in self.whole - self.least.keys() - self.most.keys():
            self.most[column] = 1  # as MIP solvers read a marked variable that has no bound
        for column in self.most.keys() - self.least.keys():
            if self.most[column] < 0:
                raise ValueError(
                    f"{list(self.variables)[column]} has a negative upper bound and no lower one, "
                    "which solvers read in two ways: give it one, or MI for none"
                )
        self.constant = -self.sides.get(_OBJECTIVE, 0.0)
        for row in self.sides.keys() | self.ranges.keys():
            if row >= 0:
                self._settle_bounds(row)
        places = np.asarray(self.rows, np.int64) << 32 | np.asarray(self.columns)
        for listed in (places, np.array([column for column, _ in self.costs], np.int64)):
            listed.sort()
            for place in listed[1:][listed[1:] == listed[:-1]][:1]:
                name = list(self.variables)[place & 0xFFFFFFFF]
                raise ValueError(f"COLUMNS gives {name} two coefficients in one row")
        return self.program()

    def _settle_bounds(self, row: int) -> None:
        """A range reaches from the right-hand side toward the open end, or for E, by its sign."""
        side, reach = self.sides.get(row, 0.0), self.ranges.get(row)
        below, above = self.lower[row], self.upper[row]
        if reach is not None:
            is_below = below < 0 or (above == 0 and reach < 0)
            below, above = (-abs(reach), 0) if is_below else (0, abs(reach))
        self.lower[row] = below if math.isinf(below) else side + below
        self.upper[row] = above if math.isinf(above) else side + above


def _begins_section(line: str, words: list[str], sections: Container[str]) -> bool:
    """In the free format a line of data need not be indented, and a set may be called RHS."""
    if len(words) > 2 and line[0].isspace():
        return False
    first = words[0].upper()
    takes_more = first in ("NAME", "OBJSENSE", "OBJSENS", "OBJNAME", "QSECTION", "QCMATRIX")
    if first in sections or first in _NOT_LINEAR:
        return len(words) == 1 or (takes_more and not line[0].isspace())
    if len(words) == 1 and not line[0].isspace() and first[:3] not in ("MAX", "MIN"):
        raise ValueError(f"{words[0]} is no section of an MPS file that can be read")
    return False


def _plain(numbers: str) -> str:
    """Fortran marks an exponent with D."""
    return numbers.replace("D", "e").replace("d", "e")


def _number(text: str) -> float:
    try:
        value = float(_plain(text))
    except ValueError:
        value = math.nan
    if value != value or "_" in text:
        raise ValueError(f"{text!r} is not a number")
    return value
