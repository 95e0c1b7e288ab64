"""Reading WCNF: the format of 2022, in which h marks a hard clause, and that with a p line."""

import re
from array import array
from decimal import Decimal
from typing import NoReturn

import numpy as np

from openlm.core.errors import InputError
from openlm.files.dimacs import MOST_NODES
from openlm.files.sources import Source
from openlm.problems.programs.adopting import from_clauses
from openlm.problems.programs.program import MOST_COST, BinaryProgram

_HEADER = re.compile(
    r"p\s+(w?)cnf\s+([0-9]{1,30})\s+([0-9]{1,30})(?:\s+([0-9]{1,400}(?:\.[0-9]+)?))?", re.IGNORECASE
)
_WEIGHT = re.compile(r"[+-]?(?:[0-9]{1,400}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})?")
_CARDINALITY = "this is WCNF+, which has cardinality constraints: write it as a .wbo file"


def read_wcnf(source: Source) -> BinaryProgram:
    """A plain CNF file is unweighted MaxSAT: each of its clauses is soft, with a weight of 1."""
    return _Parser(source).parse()


class _Parser:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.line = 1
        self.header: tuple[int, int] | None = None  # variables and clauses
        self.header_line = 0
        self.has_weights = True
        self.top: Decimal | None = None  # a clause of this weight or more is hard
        self.weights: list[float] = []  # whole ones as int, and 0 for a hard clause
        self.is_hard, self.ends, self.literals = array("b"), array("q"), array("i")

    def parse(self) -> BinaryProgram:
        last_clause_line = 1
        for number, raw in self.source.lines():
            self.line = number
            line = raw.strip()
            if not line or line[0] in "cC":
                continue
            if line[0] in "pP":
                self._read_header(line)
            elif line[0] == "%":  # SATLIB's files end so
                break
            else:
                self._read_clauses(line)
                last_clause_line = number
        self.line = last_clause_line
        if len(self.weights) > len(self.ends):
            self._refuse("the last clause has no closing 0; is the file cut off?")
        if self.header is not None and len(self.ends) != self.header[1]:
            problem = (
                f"the header declares {self.header[1]} clauses, but the file has {len(self.ends)}"
            )
            self.source.refuse(self.header_line, problem)
        if self.header is None and not self.ends:
            self._refuse("the file is empty. A formula of no clauses needs a header, as p wcnf 0 0")
        literals = np.asarray(self.literals)
        variables = self.header[0] if self.header else int(abs(literals).max(initial=0))
        sizes = np.diff(self.ends, prepend=0).astype(np.int64)
        try:
            return from_clauses(
                variables, literals, sizes, self.weights, np.array(self.is_hard, bool)
            )
        except InputError as error:
            raise InputError(f"{self.source.name}: {error}") from None

    def _read_header(self, line: str) -> None:
        if re.match(r"p\s+w?cnf\+", line):
            self._refuse(_CARDINALITY)
        if not (header := _HEADER.fullmatch(line)):
            self._refuse(f"the header must be 'p wcnf VARIABLES CLAUSES TOP', not {line[:40]!r}")
        if self.header is not None or self.weights:
            self._refuse("a header must be the only one, and come before the clauses")
        self.header, self.header_line = (int(header[2]), int(header[3])), self.line
        self.has_weights = bool(header[1])
        self.top = None if header[4] is None else Decimal(header[4])
        if self.header[0] > MOST_NODES:
            self._refuse(f"the header declares more than the limit of {MOST_NODES:,} variables")

    def _read_clauses(self, line: str) -> None:
        """A line usually holds one clause, but it may hold several, or a part of one."""
        if "=" in line:
            self._refuse(_CARDINALITY)
        words, has_underscore = line.split(), "_" in line
        at = 0
        while at < len(words):
            if len(self.weights) == len(self.ends):
                weight = self._weight(words[at]) if self.has_weights else 1
                self.weights.append(weight or 0)
                self.is_hard.append(weight is None)
                at += self.has_weights
            try:
                end = words.index("0", at)
            except ValueError:
                end = len(words)
            self._add_literals(words[at:end], has_underscore)
            if end < len(words):
                self.ends.append(len(self.literals))
            at = end + 1

    def _weight(self, word: str) -> float | None:
        """None for a hard clause."""
        if word in ("h", "H"):
            return None
        if not _WEIGHT.fullmatch(word):
            self._refuse(f"a clause starts with h or a weight, not {word[:40]!r}")
        weight: int | Decimal = int(word) if word.isdecimal() else Decimal(word)
        if self.top is not None and weight >= self.top:
            return None
        if not -MOST_COST <= weight <= MOST_COST:
            self._refuse(f"the weight {word[:40]} is 2^63 or more, and would overflow")
        return int(weight) if weight % 1 == 0 else float(weight)

    def _add_literals(self, words: list[str], has_underscore: bool) -> None:
        most = MOST_NODES if self.header is None else self.header[0]
        try:
            literals = list(map(int, words))
            if 0 in literals or (has_underscore and "_" in "".join(words)):  # int() reads 1_0
                raise ValueError
        except ValueError:
            word = next(x for x in words if not re.fullmatch("[+-]?0*[1-9][0-9]{0,30}", x))
            self._refuse(f"a literal must be a whole number, not {word[:40]!r}; is a 0 missing?")
        if literals and (max(literals) > most or min(literals) < -most):
            limit = "the limit of" if self.header is None else "the header's"
            extreme = str(max(literals, key=abs))[:40]
            self._refuse(f"literal {extreme} is beyond {limit} {most:,} variables")
        self.literals.extend(literals)

    def _refuse(self, problem: str) -> NoReturn:
        self.source.refuse(self.line, problem)
