"""Reading DIMACS CNF as it is found in the wild: plain, gzip, bzip2 or xz."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from array import array
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from openlm.core.errors import InputError
from openlm.tasks.sat.formulas import Formula

MAX_VARIABLES = 10_000_000
MAX_CLAUSES = 50_000_000
SUFFIXES = tuple(
    f"{name}{zipped}" for name in (".cnf", ".dimacs") for zipped in ("", ".gz", ".bz2", ".xz")
)

_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma}
_HEADER = re.compile(r"p\s+cnf\s+([0-9]{1,30})\s+([0-9]{1,30})", re.IGNORECASE)
_LITERAL = re.compile(r"[+-]?[0-9]{1,30}")


def is_dimacs(path: Path) -> bool:
    """By its name, or else by its start: JSON never begins with a comment or a header."""
    if path.name.lower().endswith(SUFFIXES):
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.match(rb"(\xef\xbb\xbf)?\s*(c\s|p\s+cnf)", file.read(64)))


def read_dimacs(path: Path) -> Formula:
    try:
        with path.open("rb") as file:
            start = file.peek(8)
            modules = [
                module for magic, module in _DECOMPRESSORS.items() if start.startswith(magic)
            ]
            raw = modules[0].open(file) if modules else file
            wide = raw.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            # Comments come in any encoding; a stray byte elsewhere is refused as a literal.
            with io.TextIOWrapper(raw, "utf-16" if wide else "utf-8-sig", "replace") as text:
                return _Parser(path).parse(text)
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or cut off ({error})"
        raise InputError(f"cannot read {path}: {cause}") from error


class _Parser:
    def __init__(self, path: Path) -> None:
        self.path, self.line, self.header_line = path, 1, 0
        self.variables = self.declared = self.clauses = 0
        self.numbers = array("i")  # literals, and the zeros that close clauses

    def parse(self, lines: Iterable[str]) -> Formula:
        last_clause_line, ended = 0, False
        for self.line, raw in enumerate(lines, 1):
            line = raw.strip().strip("\x1a")
            if not line or line[0] in "cC":
                continue
            if ended or line[0] == "%":  # SATLIB's files end with a "%" line and a "0" line
                if line not in ("%", "0") and ended:
                    self.refuse("the formula goes on after the % that ends it")
                ended = True
            elif line[0] in "pP":
                self.read_header(line)
            else:
                self.read_literals(line)
                last_clause_line = self.line
        if not self.header_line:
            self.refuse("there is no header, as 'p cnf VARIABLES CLAUSES'; is the file empty?")
        if self.numbers and self.numbers[-1]:
            self.line = last_clause_line
            self.refuse("the last clause has no closing 0; is the file cut off?")
        if self.clauses != self.declared:
            self.line = self.header_line
            self.refuse(
                f"the header declares {self.declared} clauses, but the file has {self.clauses} "
                "(each clause ends with a 0)"
            )
        numbers = np.array(self.numbers, np.int32)
        sizes = np.diff(np.flatnonzero(numbers == 0), prepend=-1) - 1
        return Formula(self.variables, numbers[numbers != 0], sizes.astype(np.int32))

    def read_header(self, line: str) -> None:
        if self.header_line:
            self.refuse(f"a second header; the first is on line {self.header_line}")
        if not (header := _HEADER.fullmatch(line)):
            self.refuse(f"the header must be 'p cnf VARIABLES CLAUSES', not {line[:40]!r}")
        self.header_line, self.variables, self.declared = self.line, int(header[1]), int(header[2])
        if self.variables > MAX_VARIABLES or self.declared > MAX_CLAUSES:
            limits = f"{MAX_VARIABLES:,} variables and {MAX_CLAUSES:,} clauses"
            self.refuse(f"the header declares more than the limit of {limits}")

    def read_literals(self, line: str) -> None:
        if not self.header_line:
            self.refuse(f"expected the header 'p cnf VARIABLES CLAUSES', not {line[:40]!r}")
        words = line.split()
        try:
            if "_" in line:  # int() would read 1_0 as ten
                raise ValueError
            numbers = list(map(int, words))
        except ValueError:
            word = next(word for word in words if not _LITERAL.fullmatch(word))
            self.refuse(f"a literal must be a whole number, not {word[:40]!r}")
        if abs(extreme := max(numbers, key=abs)) > self.variables:
            self.refuse(f"literal {extreme} is beyond the header's {self.variables} variables")
        self.clauses += numbers.count(0)
        if self.clauses > self.declared:
            self.refuse(f"there are more clauses than the {self.declared} that the header declares")
        self.numbers.extend(numbers)

    def refuse(self, problem: str) -> NoReturn:
        raise InputError(f"{self.path}, line {self.line}: {problem}")
