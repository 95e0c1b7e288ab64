"""What the DIMACS formats share: comments anywhere, and one header that declares two counts."""

import re
from typing import NoReturn

from openlm.files.sources import Source

MOST_NODES = 10_000_000  # variables or vertices
MOST_LINKS = 50_000_000  # clauses or edges


class DimacsReader:
    def __init__(self, source: Source, kinds: str, nodes: str, links: str) -> None:
        """`kinds` is a pattern for the header's second word, and the other two name its counts."""
        self.source = source
        self.line = 1
        self.header_line = 0
        self.nodes = self.links = 0
        self._nouns = nodes, links
        self._pattern = rf"p\s+(?:{kinds})\s+([0-9]{{1,30}})\s+([0-9]{{1,30}})"
        self._form = f"'p {kinds.partition('|')[0]} {nodes.upper()} {links.upper()}'"

    def content(self, number: int, raw: str) -> str | None:
        """A line's text, unless it is blank, a comment or the header."""
        self.line = number
        line = raw.strip()
        if not line or line[0] in "cC":
            return None
        if line[0] in "pP":
            self._read_header(line)
            return None
        if not self.header_line:
            self.refuse(f"expected the header {self._form}, not {line[:40]!r}")
        return line

    def _read_header(self, line: str) -> None:
        if not (header := re.fullmatch(self._pattern, line, re.IGNORECASE)):
            self.refuse(f"the header must be {self._form}, not {line[:40]!r}")
        counts = int(header[1]), int(header[2])
        if self.header_line and counts != (self.nodes, self.links):
            self.refuse(
                f"a second header, which disagrees with the first on line {self.header_line}"
            )
        self.header_line = self.header_line or self.line
        (self.nodes, self.links) = counts
        if self.nodes > MOST_NODES or self.links > MOST_LINKS:
            limits = f"{MOST_NODES:,} {self._nouns[0]} and {MOST_LINKS:,} {self._nouns[1]}"
            self.refuse(f"the header declares more than the limit of {limits}")

    def require_header(self) -> None:
        if not self.header_line:
            self.refuse(f"there is no header, as {self._form}; is the file empty?")

    def refuse_count(self, found: int, hint: str = "") -> NoReturn:
        problem = f"the header declares {self.links} {self._nouns[1]}, but the file has {found}"
        self.source.refuse(self.header_line, problem + hint)

    def refuse(self, problem: str) -> NoReturn:
        self.source.refuse(self.line, problem)
