"""Reading DIMACS CNF as it is found in the wild."""

import re

import numpy as np
from numpy.typing import NDArray

from openlm.files.dimacs import DimacsReader
from openlm.files.sources import Source
from openlm.kernels.nogoods.indexing import MOST_LITERALS
from openlm.problems.sat.formulas import Formula

_LITERAL = re.compile(r"[+-]?[0-9]{1,30}")


def read_dimacs(source: Source) -> Formula:
    return _Parser(source).parse()


class _Parser(DimacsReader):
    def __init__(self, source: Source) -> None:
        super().__init__(source, "cnf", "variables", "clauses")
        self.parts: list[NDArray[np.int32]] = []  # literals, and the zeros that close clauses
        self.clauses = self.count = self.last_clause_line = 0
        self.ended = False

    def parse(self) -> Formula:
        for first, chunk in self.source.chunks():
            if not (self.header_line and not self.ended and self._read_plain(first, chunk)):
                self._read_lines(first, chunk)
            if self.count - self.clauses > MOST_LITERALS:
                self.refuse(f"there are more literals than the limit of {MOST_LITERALS:,}")
        self.require_header()
        numbers = np.concatenate([np.zeros(0, np.int32), *self.parts])
        if len(numbers) and numbers[-1]:
            problem = "the last clause has no closing 0; is the file cut off? If not, add the 0"
            self.source.refuse(self.last_clause_line, problem)
        if self.clauses != self.links:
            self.refuse_count(self.clauses, " (each clause ends with a 0)")
        sizes = np.diff(np.flatnonzero(numbers == 0), prepend=-1) - 1
        return Formula(self.nodes, numbers[numbers != 0], sizes.astype(np.int32))

    def _read_plain(self, first: int, chunk: str) -> bool:
        """Read a chunk of nothing but good literals at once. Any other is left to `_read_lines`."""
        text = chunk.encode(errors="replace").replace(b"\n", b" ").replace(b"\t", b" ")
        signs = text.count(b"-")
        if (
            text.translate(None, b"0123456789- ")
            or b"- " in text
            or text.endswith(b"-")
            or (b" " + text).count(b" -") != signs
        ):
            return False
        if not text.strip():
            return True
        numbers = np.fromstring(text, np.int64, sep=" ")
        clauses = int((numbers == 0).sum())
        if (
            numbers.min() < -self.nodes
            or numbers.max() > self.nodes
            or self.clauses + clauses > self.links
        ):
            return False
        self.line = self.last_clause_line = first + chunk.rstrip().count("\n")
        self.clauses = self.clauses + clauses
        self.count = self.count + len(numbers)
        self.parts.append(numbers.astype(np.int32))
        return True

    def _read_lines(self, first: int, chunk: str) -> None:
        numbers: list[int] = []
        for number, raw in enumerate(chunk.removesuffix("\n").split("\n"), first):
            if (line := self.content(number, raw)) is None:
                continue
            if self.ended or line[0] == "%":  # SATLIB's files end with a "%" line and a "0" line
                if self.ended and line not in ("%", "0"):
                    self.refuse("the formula goes on after the % that ends it")
                self.ended = True
            elif words := line.split():
                numbers += self._literals(words, has_underscore="_" in line)
                self.last_clause_line = number
        self.count += len(numbers)
        self.parts.append(np.array(numbers, np.int32))

    def _literals(self, words: list[str], has_underscore: bool) -> list[int]:
        try:
            if has_underscore:  # int() would read 1_0 as ten
                raise ValueError
            numbers = list(map(int, words))
        except ValueError:
            word = next(word for word in words if not _LITERAL.fullmatch(word))
            self.refuse(f"a literal must be a whole number, not {word[:40]!r}")
        if abs(extreme := max(numbers, key=abs)) > self.nodes:
            self.refuse(
                f"literal {str(extreme)[:40]} is beyond the header's {self.nodes} variables"
            )
        self.clauses += numbers.count(0)
        if self.clauses > self.links:
            self.refuse(f"there are more clauses than the {self.links} that the header declares")
        return numbers
