"""Reading the OPB and WBO formats of the Pseudo-Boolean Competition, and MiniSat+'s older one."""

import math
import re
from array import array
from collections.abc import Iterator
from decimal import Decimal
from typing import NoReturn

import numpy as np

from openlm.core.errors import InputError
from openlm.files.dimacs import MOST_NODES
from openlm.files.sources import Source
from openlm.problems.programs.program import MOST_COST, MOST_IN_ROW, BinaryProgram

Number = int | Decimal

_NUMBER = r"(?:[0-9]{1,400}(?:\.[0-9]{1,400})?|\.[0-9]{1,400})(?:[eE][+-]?[0-9]{1,3})?"
_NAME = r"[A-Za-z_][^\s;*+~<>=:!-]*+"
# Signs, a coefficient and a negation are all optional. Any other character is caught at the end.
_TERM = re.compile(rf"\s*+(?:([+-]?)\s*+({_NUMBER})?\s*+\*?\s*+(~?)({_NAME})|(\S))")
# Before Python 3.11.5, a possessive group that fails halfway needs (?!) to give back what it read.
_PLAIN_TERMS = re.compile(r"(?:\s*+[+-]?[0-9]{1,15}\s++x[0-9]++(?!\S)|(?!))*+\s*+")
_ROW = re.compile(
    rf"\s*+(?:@\S+\s*+)?(?:\[\s*({_NUMBER})\s*\])?([^<>=]*+)(>=|<=|==|=)\s*([+-]?)\s*({_NUMBER})\s*"
)
_OBJECTIVE = re.compile(r"\s*(min|max|soft)\s*:(.*)", re.IGNORECASE | re.DOTALL)
_HEADER = re.compile(r"\*\s*#variable=\s*([0-9]{1,30})\s+#constraint=\s*([0-9]{1,30})")


class PseudoBoolean(BinaryProgram):
    """A program whose answer is printed as that competition asks."""

    has_objective = True


def read_opb(source: Source) -> PseudoBoolean:
    return _Parser(source).parse()


class _Columns(dict[str, int]):
    """Numbers the variables as they first appear."""

    def __missing__(self, name: str) -> int:
        self[name] = len(self)
        return self[name]


class _Parser:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.line = 1
        self.declared: tuple[int, int] | None = None  # variables and constraints
        self.columns = _Columns()
        self.objective: str | None = None  # "min", "max" or "soft"
        self.costs: dict[int, Number] = {}
        self.constant: Number = 0
        self.top: int | None = None
        self.variables, self.starts = array("i"), array("q", [0])
        self.coefficients, self.lower, self.upper = array("d"), array("d"), array("d")
        self.weights: dict[int, Number] = {}  # of the soft rows

    def parse(self) -> PseudoBoolean:
        for statement in self._statements():
            if objective := _OBJECTIVE.fullmatch(statement):
                self._read_objective(objective[1].lower(), objective[2])
            elif statement.strip():
                self._read_row(statement)
        if self.declared is not None and len(self.lower) < self.declared[1]:
            self.source.refuse(
                1,
                f"the header declares {self.declared[1]} constraints, but the file has "
                f"{len(self.lower)}; is it cut off?",
            )
        if not (self.columns or self.declared):
            self._refuse("there is no objective and no constraint; is the file empty?")
        try:
            return self._program()
        except InputError as error:
            raise InputError(f"{self.source.name}: {error}") from None

    def _statements(self) -> Iterator[str]:
        """Each without its semicolon. `self.line` is the one where it begins."""
        begun: list[str] = []
        for number, raw in self.source.checked_lines():
            line = raw.strip()
            if line.startswith("*"):
                if self.declared is None and (header := _HEADER.match(line)):
                    self.declared = int(header[1]), int(header[2])
                continue
            *ends, rest = line.split(";")
            if not begun:
                self.line = number
            for end in ends:
                yield " ".join([*begun, end])
                begun, self.line = [], number
            if rest.strip() and not (ends and rest.lstrip().startswith("*")):
                begun.append(rest)
        if begun:
            self._refuse("this statement has no closing semicolon. Each needs one; is it cut off?")

    def _read_objective(self, kind: str, text: str) -> None:
        if self.objective is not None:
            self._refuse(f"{kind}: comes after {self.objective}:, and a file has only one of them")
        self.objective = kind
        if kind == "soft":
            if not re.fullmatch(r"\s*\+?[0-9]{0,400}\s*", text):
                self._refuse(f"soft: is followed by the top cost or by nothing, not {text[:40]!r}")
            self.top = int(text) if text.strip(" +\t") else None
            return
        columns, coefficients, self.constant = self._terms(text, MOST_COST)
        for column, coefficient in zip(columns, coefficients, strict=True):
            self.costs[column] = self.costs.get(column, 0) + coefficient

    def _read_row(self, statement: str) -> None:
        if not (row := _ROW.fullmatch(statement)):
            if len(re.findall("[<>=]?=", statement)) > 1:
                self._refuse("this constraint has no closing semicolon, or two relations")
            self._refuse(
                "a constraint is terms, then >=, <= or =, a number and a semicolon, "
                f"not {statement.strip()[-60:]!r}"
            )
        weight, terms, relation, sign, digits = row.groups()
        columns, coefficients, constant = self._terms(terms, MOST_IN_ROW)
        bound = float(self._number(sign, digits, MOST_IN_ROW) - constant)
        if weight is not None:
            self.weights[len(self.lower)] = self._number("", weight, MOST_COST)
        self.variables.extend(columns)
        self.coefficients.extend(map(float, coefficients))
        self.starts.append(len(self.variables))
        self.lower.append(-math.inf if relation == "<=" else bound)
        self.upper.append(math.inf if relation == ">=" else bound)

    def _terms(self, text: str, most: int) -> tuple[list[int], list[Number], Number]:
        """The variables, their coefficients, and the constant that negations bring."""
        if _PLAIN_TERMS.fullmatch(text):  # the competition's own form is read at once
            words = text.split()
            return list(map(self.columns.__getitem__, words[1::2])), [*map(int, words[::2])], 0
        if joined := re.search(r"[0-9]\s+~?([A-Za-z_]\w*+[+-][A-Za-z_]\w*)", text):
            self._refuse(f"is {joined[1][:40]} one name or two? A name may hold no + or -")
        columns: list[int] = []
        coefficients: list[Number] = []
        constant: Number = 0
        for term in _TERM.finditer(text):
            sign, digits, negation, name, stray = term.groups("")
            if stray:
                self._refuse(f"a term is a number and a variable, as +3 x1, but here is {stray!r}")
            if columns and not (sign or digits):
                self._refuse(f"{name} is part of a product of literals, and terms must be linear")
            coefficient = self._number(sign, digits or "1", most)
            constant += coefficient if negation else 0
            columns.append(self.columns[name])
            coefficients.append(-coefficient if negation else coefficient)
        if len(set(columns)) < len(columns):  # summed here, since floats would round
            totals = dict.fromkeys(columns, Decimal(0))
            for column, coefficient in zip(columns, coefficients, strict=True):
                totals[column] += coefficient
            columns = list(totals)
            coefficients = [int(x) if x % 1 == 0 else x for x in totals.values()]
        return columns, coefficients, constant

    def _number(self, sign: str, digits: str, most: int) -> Number:
        number: Number = int(sign + digits) if digits.isdecimal() else Decimal(sign + digits)
        if not -most < number < most:
            self._refuse(
                f"{digits[:40]} is 2^{(most - 1).bit_length()} or more, and would overflow"
            )
        return int(number) if number % 1 == 0 else number

    def _program(self) -> PseudoBoolean:
        from scipy.sparse import csr_array  # it is slow to import

        names = self._names()
        places = {name: place for place, name in enumerate(names)}
        final = np.array([places[name] for name in self.columns], np.int32)
        costs: list[float] = [0] * len(names)
        for column, cost in self.costs.items():
            costs[final[column]] = _plain(cost)
        rows = len(self.lower)
        weights = [_plain(self.weights.get(row, 0)) for row in range(rows)]
        is_hard = np.ones(rows, bool)
        is_hard[list(self.weights)] = False
        entries = np.asarray(self.coefficients), final[np.asarray(self.variables)], self.starts
        program = PseudoBoolean(
            costs,
            csr_array(entries, (rows, len(names))),
            self.lower,
            self.upper,
            np.ma.masked_array(weights, is_hard),
            constant=_plain(self.constant),
            maximize=self.objective == "max",
            names=names,
            cost_limit=self.top,
        )
        program.has_objective = self.objective is not None or bool(self.weights)
        return program

    def _names(self) -> list[str]:
        """x1, x2 and so on go by their numbers, with any unused ones that the header declares."""
        if not all(re.fullmatch("x(0|[1-9][0-9]{0,17})", name) for name in self.columns):
            return list(self.columns)
        numbers = {int(name[1:]) for name in self.columns}
        declared = 0 if self.declared is None else self.declared[0]
        if declared > MOST_NODES:
            raise InputError(f"the header declares more than {MOST_NODES:,} variables")
        if 0 not in numbers and max(numbers, default=0) <= declared:
            numbers = set(range(1, declared + 1))
        return [f"x{number}" for number in sorted(numbers)]

    def _refuse(self, problem: str) -> NoReturn:
        self.source.refuse(self.line, problem)


def _plain(number: Number) -> float:
    return number if isinstance(number, int) else float(number)
