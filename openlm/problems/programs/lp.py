"""Reading CPLEX's LP format, as solvers and modelling tools write it.

Whatever is not understood is refused, and never left out.
"""

import math
import re
from itertools import pairwise
from typing import NoReturn

import numpy as np

from openlm.core.errors import InputError
from openlm.files.sources import Source
from openlm.problems.programs.linear import Builder, LinearProgram, Numbering

_KEYWORDS = {
    "minimize": r"min(?:imi[sz]e|imum)?",
    "maximize": r"max(?:imi[sz]e|imum)?",
    "rows": r"subject[ \t]+to|such[ \t]+that|s\.?t\.?|lazy[ \t]+constraints|user[ \t]+cuts",
    "bounds": r"bounds?",
    "general_constraints": r"general[ \t]+constraints?|genconstrs?",
    "generals": r"gen(?:erals?)?|integers?",
    "binaries": r"bin(?:ary|aries)?",
    "semi_continuous_variables": r"semi(?:s|-continuous)?",
    "special_ordered_sets": r"sos",
    "piecewise_linear_costs": r"pwlobj",
    "end": r"end",
}
# A keyword begins a line. One that an operator follows is a name.
_SECTION = re.compile(
    r"\n[ \t]*+(?:" + "|".join(f"(?P<{kind}>{words})" for kind, words in _KEYWORDS.items()) + ")"
    r"(?:[ \t]*+:?[ \t]*+$|[ \t]++(?![<>=:]|free\b))",
    re.IGNORECASE | re.MULTILINE,
)
_NUMBER = r"(?>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)"
_VALUE = rf"[+-]?\s*+(?:{_NUMBER}|(?i:inf(?:inity)?)\b)"
_LETTER = r"[^\s+\-*^<>=:\[\]]"
# Before Python 3.11.5, a possessive group that fails halfway needs (?!) to give back what it read.
_NAME = rf"(?![0-9.]){_LETTER}(?:{_LETTER}++|\[[^\]\s]*+\]|(?!))*+"
_RELATION = r"(?:[<>=]=?|=[<>])(?![<>=])"
_LABEL = re.compile(r"\s*+([^\s:]++)[ \t]*+:")
# A sign, a number and a name, of which any may be missing. Any other character is caught last.
_TERM = re.compile(
    rf"\s*+(?=\S)((?:[+-]\s*+|(?!)){{0,2}}+)({_NUMBER})?(?:(?(2)\s*+\*?\s*+)({_NAME})|(?(2)|(\S)))"
)
_ROW = re.compile(
    rf"(?:\s*+({_VALUE})\s*+({_RELATION})(?=[^<>=:\n]*+[<>=]))?([^<>=:]*+)({_RELATION})\s*+({_VALUE})"
)
_AFTER_ROW = re.compile(r"[ \t]*+(?:\n|\Z|[^\s:]++[ \t]*+:)")
_BOUND = re.compile(
    rf"\s*+(?:({_VALUE})\s*+({_RELATION})\s*+)?({_NAME})"
    rf"(?:[ \t]*+({_RELATION})\s*+({_VALUE})|[ \t]++((?i:free)))?(?!\S)"
)
# A word is a label, a sign, a number, one with a sign, a variable or a relation.
_WORD = re.compile(
    rf"(?P<v>{_NAME})|(?P<l>[^:]+:)|(?P<s>[+-])|(?P<n>{_NUMBER})|(?P<m>[+-]{_NUMBER})"
    rf"|(?P<r>{_RELATION})"
)
# Rows, in those letters.
_PLAIN_ROWS = re.compile(rb"(?:l(?:s?n?v|mv)(?:s[nm]?v|mv|(?!))*+r(?:s?n|m)|(?!))++")
_LABELLED_LINE = re.compile(r"\n[ \t]*+[^\s:]++:")
_AT_ONCE = 2**22  # characters
_BLANK = re.compile(r"\s*+")


def read_lp(source: Source) -> LinearProgram:
    return _Reader(source).read()


class _Reader(Builder):
    def __init__(self, source: Source) -> None:
        super().__init__()
        self.source = source
        text = source.text()
        # PuLP never joins a number to a name, but lets a name begin with a digit.
        self.is_by_pulp = bool(re.match(r"\\\* \S+ \*\\\nM..imize\n\w+: ", text))
        self.text = "\n" + re.sub(r"\\.*", "", text)
        self.at = 0  # the place that an error names
        self.binaries: list[int] = []

    def read(self) -> LinearProgram:
        headings = list(_SECTION.finditer(self.text))
        if re.search(r"(?im)^\s*+(max|min)\w*:[^\\]*?;", self.text[:10_000]):
            self._refuse("this is lp_solve's format: convert it with lp_solve -wfmps")
        if not headings or self.text[: headings[0].start()].strip():
            self._refuse("an LP file begins with Minimize or Maximize")
        for heading, following in pairwise(headings):
            self.at, kind = heading.end(), str(heading.lastgroup)
            if heading[kind] in self.variables:
                self._refuse(f"the variable {heading[kind]} is called like a section: rename it")
            if kind in ("minimize", "maximize") and heading is not headings[0]:
                self._refuse("it has several objectives, and must have one")
            self._read_section(kind, heading.end(), following.start())
        self.at = headings[-1].end()
        if headings[-1].lastgroup != "end":
            self.at = len(self.text.rstrip())
            self._refuse("the file ends without End; is it cut off?")
        if self.text[headings[-1].end() :].strip():
            self._refuse("the file goes on after End")
        for column in self.binaries:
            self.least[column] = max(0, self.least.get(column, 0))
            self.most[column] = min(1, self.most.get(column, 1))
        try:
            return self.program()
        except ValueError as error:
            raise InputError(f"{self.source.name}: {error}") from None

    def _read_section(self, kind: str, start: int, end: int) -> None:
        self.at = start
        if not self._skip_blanks(end):
            return
        if kind in ("minimize", "maximize"):
            self._objective(kind, end)
        elif kind in ("generals", "binaries"):
            self._whole_variables(kind, end)
        elif kind == "rows":
            self._rows(end)
        elif kind == "bounds":
            while self._skip_blanks(end):
                self.at = self._bound(end)
        elif kind == "end":
            self._refuse("the file goes on after End")
        else:
            self._refuse(f"it has {kind.replace('_', ' ')}, and must be linear")

    def _skip_blanks(self, end: int) -> bool:
        """Whether anything is left."""
        if blank := _BLANK.match(self.text, self.at, end):
            self.at = blank.end()
        return self.at < end

    def _objective(self, kind: str, end: int) -> None:
        if self.text.startswith("multi-objectives", self.at):
            self._refuse("it has several objectives, and must have one")
        label = _LABEL.match(self.text, self.at, end)
        columns, costs, self.constant = self._terms(
            self.text[label.end() if label else self.at : end]
        )
        self.costs = list(zip(columns, costs, strict=True))
        self.maximize = kind == "maximize"

    def _rows(self, end: int) -> None:
        while self._skip_blanks(end):
            cut = _LABELLED_LINE.search(self.text, min(end, self.at + _AT_ONCE), end)
            until = cut.start() if cut else end
            if self._plain_rows(self.text[self.at : until].split()):
                self.at = until
            while self._skip_blanks(until):
                self.at = self._row(end)

    def _plain_rows(self, words: list[str]) -> bool:
        """Add many rows at once, if each has a label and its parts stand apart, as tools write."""
        numbering = Numbering()
        places = np.fromiter(map(numbering.__getitem__, words), np.int32, len(words))
        distinct = list(numbering)
        own_kinds = "".join(str(m.lastgroup) if m else "?" for m in map(_WORD.fullmatch, distinct))
        kinds = np.frombuffer(own_kinds.encode(), "S1")[places]
        if not _PLAIN_ROWS.fullmatch(kinds.tobytes()):
            return False
        values, columns = np.ones(len(distinct)), np.zeros(len(distinct), np.int32)
        for at, (word, kind) in enumerate(zip(distinct, own_kinds, strict=True)):
            if kind == "v":
                columns[at] = self.variables[word]
            elif kind in "snm":
                values[at] = float(word + "1" * (kind == "s"))
        values = values[places]
        values[1:] *= np.where(kinds[:-1] == b"s", values[:-1], 1)  # a number takes its sign
        names, labels, relations = (np.flatnonzero(kinds == x) for x in (b"v", b"l", b"r"))
        rows = len(self.lower) + np.searchsorted(labels, names) - 1
        self.add_entries(rows, columns[places[names]], values[names - 1])
        sides = values[np.append(labels[1:], len(words)) - 1].tolist()
        for label, relation, side in zip(labels.tolist(), relations.tolist(), sides, strict=True):
            self.add_row(words[label][:-1], *_interval(words[relation], side))
        return True

    def _row(self, end: int) -> int:
        label = _LABEL.match(self.text, self.at, end)
        row = _ROW.match(self.text, label.end() if label else self.at, end)
        if row is None or not _AFTER_ROW.match(self.text, row.end(), end):
            if row is not None and self.text[row.end() : row.end() + 20].lstrip()[:2] == "->":
                self._refuse("it has an indicator constraint, and must be linear")
            self._refuse("a row is terms, then <=, >= or =, and then one number to end its line")
        first, first_relation, terms, relation, last = row.groups()
        columns, coefficients, constant = self._terms(terms)
        lower, upper = _interval(relation, _value(last) - constant)
        if first is not None:
            least, most = _interval(_mirrored(first_relation), _value(first) - constant)
            lower, upper = max(lower, least), min(upper, most)
        number = self.add_row(label[1] if label else f"row {len(self.lower) + 1}", lower, upper)
        self.rows.extend([number] * len(columns))
        self.columns.extend(columns)
        self.coefficients.extend(coefficients)
        return row.end()

    def _terms(self, text: str) -> tuple[list[int], list[float], float]:
        """The variables, their coefficients, and the sum of any numbers that stand alone."""
        if self.is_by_pulp and (joined := re.search(rf"(?<!\S){_NUMBER}{_NAME}", text)):
            self._refuse(f"the variable {joined[0][:40]} begins with a digit: rename it")
        columns, coefficients, constant = [], [], 0.0
        for place, term in enumerate(_TERM.finditer(text)):
            sign, digits, name, stray = term.groups("")
            if stray and stray in "[^*":
                self._refuse("it has products of variables, and must be linear")
            if stray or (place and not sign):
                found = (stray or digits or name)[:40]
                self._refuse(f"expected + or -, a number and a variable, but here is {found!r}")
            value = float(digits or 1) * (-1) ** sign.count("-")
            if name:
                columns.append(self.variables[name])
                coefficients.append(value)
            else:
                constant += value
        return columns, coefficients, constant

    def _bound(self, end: int) -> int:
        bound = _BOUND.match(self.text, self.at, end)
        if bound is None or not (bound[1] or bound[4] or bound[6]):
            self._refuse("a bound is written as 0 <= x <= 5, x >= 1, x = 2 or x free")
        column = self.variables[bound[3]]
        if bound[6]:
            self.least[column], self.most[column] = -math.inf, math.inf
        for relation, value in ((_mirrored(bound[2] or ""), bound[1]), (bound[4], bound[5])):
            if value is not None and "<" not in relation:
                self.least[column] = _value(value)
            if value is not None and ">" not in relation:
                self.most[column] = _value(value)
        return bound.end()

    def _whole_variables(self, kind: str, end: int) -> None:
        for name in self.text[self.at : end].split():
            if name not in self.variables and not re.fullmatch(_NAME, name):
                self._refuse(f"{name[:40]!r} is no name of a variable")
            self.whole.add(self.variables[name])
            if kind == "binaries":
                self.binaries.append(self.variables[name])

    def _refuse(self, problem: str) -> NoReturn:
        self.source.refuse(max(1, self.text.count("\n", 0, self.at)), problem)


def _value(text: str) -> float:
    return float("".join(text.split()))


def _interval(relation: str, value: float) -> tuple[float, float]:
    return -math.inf if "<" in relation else value, math.inf if ">" in relation else value


def _mirrored(relation: str) -> str:
    return relation.translate(str.maketrans("<>", "><"))
