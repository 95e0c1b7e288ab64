"""Telling what a file is from its first bytes. A format is the phrase that names it in errors."""

import mimetypes
import re
from pathlib import PurePath

from openlm.files import column_names, rows

JSON = "JSON"
CNF = "DIMACS CNF"
COL = "a DIMACS graph (.col)"
GR = "a DIMACS shortest-path graph (.gr)"
BINARY_COL = "a binary DIMACS graph (.col.b)"
GSET = "a Gset graph"
METIS = "a METIS graph"
MATRIX_MARKET = "a Matrix Market file"
GML = "a GML graph"
GRAPHML = "a GraphML graph"
WCNF = "weighted MaxSAT (WCNF)"
OPB = "a pseudo-Boolean program (.opb or .wbo)"
MPS = "an MPS file"
LP = "an LP file"
TSP = "a travelling salesman problem (.tsp)"
VRP = "a vehicle routing problem (.vrp)"
CSV = "a CSV table"
EDGE_LIST = "an edge list"  # any two or three words to a line fit this, so it is only a guess
GUESSED = (EDGE_LIST, GSET)  # these have no keyword, so a file's suffix may know better

_DOCUMENTS = {
    b"PK\x03\x04": "a spreadsheet, a document or a ckpt",  # any other zip file is opened
    b"\xd0\xcf\x11\xe0": "an Office document",
    b"%PDF-": "a PDF",
}
_HEADERS = {"cnf": CNF, "edge": COL, "edges": COL, "col": COL, "sp": GR, "wcnf": WCNF}
_FIRST_LINES = {
    r"[\[{]": JSON,
    r"%%?MatrixMarket": MATRIX_MARKET,
    r"<": "XML or HTML",
    r"version https://git-lfs": "a Git LFS pointer (fetch the file with git lfs pull)",
    r"(strict )?(di)?graph\b.*\{": "a graph in DOT",
    r"\*vertices": "a Pajek graph",
}
_HEADERLESS = {r"e\s+\d+\s+\d+": COL, r"a\s+\d+\s+\d+\s+\S+": GR, r"h(\s+-?\d+)+\s+0": WCNF}
# The first line of a program that is no comment.
_PROGRAMS = {
    r"(min|max|soft)\s*:.*|(@\S+|\[\S+\])?[\s+-]*\d[\d.e+-]*+[\s*]+~?[a-z_].*=.*": OPB,
    r"(name([ \t].*)?\n|obj(sense|name)\s+\S+\n)*rows": MPS,
    r"(minimi[sz]e|maximi[sz]e|min|max)(\s+\w+\s*:.*)?": LP,
}
_ENOUGH_LINES = 200


def of_bytes(head: bytes) -> str | None:
    """A binary format. Only the first can be read."""
    if re.match(rb"\d{1,6}\n(c.*\n)*p (edge|col)", head):
        return BINARY_COL
    return next((name for magic, name in _DOCUMENTS.items() if head.startswith(magic)), None)


def of_text(head: str, whole: bool, name: str) -> str | None:
    """None where the text is too odd to name. A parser then says what is wrong with it."""
    if re.search("[\0-\x08\x1a]", head[:1000].rstrip("\x1a\n")):
        kind = mimetypes.guess_type(name)[0] or PurePath(name).suffix or "of no known kind"
        return f"binary data ({kind})"
    found = _by_content(head, whole)
    # METIS has no keyword, so it goes by its suffix, which some lists of edges have too.
    has_suffix = name.lower().endswith((".graph", ".metis"))
    is_metis = has_suffix and (found is None or (found in GUESSED and _may_be_metis(head)))
    return METIS if is_metis else found


def _by_content(head: str, whole: bool) -> str | None:
    lines = [line for line in map(str.strip, head.replace("\ufeff", "").split("\n")) if line]
    lines = lines if whole or len(lines) < 2 else lines[:-1]
    statements = "\n".join([line for line in lines if line[0] not in "*\\"][:6])
    for pattern, name in _PROGRAMS.items():
        if re.match(f"({pattern})$", statements, re.IGNORECASE | re.MULTILINE):
            return name
    if routes := _of_routes("\n".join(lines[:_ENOUGH_LINES]).upper()):
        return routes
    if lines and re.match(r"#\s*vartype\s*=", lines[0]):
        return "a QUBO or an Ising model of dimod"
    if lines and re.match(r"\*\s*#variable=", lines[0]):
        return OPB
    if head.lstrip("\ufeff \n").startswith("<") and "<graphml" in head:
        return GRAPHML
    if re.match(r"((#|Creator|Version).*\n)*graph\s*\[", "\n".join(lines[:_ENOUGH_LINES])):
        return GML
    for pattern, name in _FIRST_LINES.items():
        if lines and re.match(pattern, lines[0], re.IGNORECASE):
            return name
    body = [line for line in lines if line[0] not in "cC"][:_ENOUGH_LINES]
    if body and (header := re.match(r"p\s+([a-z]+)\s+\d+\s+\d", body[0], re.IGNORECASE)):
        return _HEADERS.get(header[1].lower(), f"a DIMACS file of the kind 'p {header[1][:20]}'")
    for pattern, name in _HEADERLESS.items():
        if body and all(
            re.fullmatch(pattern, line) for line in body[: 1 if name == WCNF else None]
        ):
            return name
    if lines and re.match(r"% ?(asym|sym|bip)\b", lines[0]):  # KONECT
        return EDGE_LIST
    plain = [line for line in lines if line[0] not in "#%"]
    return _of_table((plain or [line for line in lines if line[1:2].isalnum()])[:_ENOUGH_LINES])


def _of_routes(head: str) -> str | None:
    """By content alone, since some collections give a tour the suffix .vrp."""
    if re.search(r"(?m)^CUST NO\.\s+XCOORD", head):  # Solomon's format
        return VRP
    if not re.search(r"(?m)^(EDGE_WEIGHT_TYPE\s*:|(NODE_COORD|EDGE_WEIGHT)_SECTION\b)", head):
        return None
    return VRP if re.search(r"(?m)^(TYPE\s*:.*VRP|CAPACITY|DEMAND_SECTION)", head) else TSP


def _of_table(lines: list[str]) -> str | None:
    if not lines:
        return None
    lines = lines[lines[0].strip('"').startswith("sep=") :]
    table = [row.cells for row in rows.Table(rows.separator_of(lines)).read(enumerate(lines)).rows]
    if not table:
        return None
    counts_first = len(table[0]) == 2 and all(word.isdecimal() for word in table[0])
    triples = table[1:-1] if len(table) > 2 and len(table[-1]) < 3 else table[1:]  # if cut off
    if counts_first and triples and all(len(row) == 3 for row in triples):
        return GSET
    has_heading = any(map(column_names.ends_in, table[:10]))
    if has_heading or sum(len(row) in (2, 3) for row in table) > len(table) / 2:
        return EDGE_LIST
    return CSV if all(re.search("[,;\t]", line) for line in lines) else None


def _may_be_metis(head: str) -> bool:
    """False if no METIS file, even a cut-off one, could begin so."""
    lines = [line.split() for line in head.split("\n") if line.strip()[:1] not in "%"]
    if not lines or not all(
        word.isdecimal() and len(word) < 20 for words in lines for word in words
    ):
        return False
    header, *body = lines
    has_weights = len(header) > 2
    in_range = all(1 <= int(word) <= int(header[0]) for words in body for word in words)
    return len(body) <= int(header[0]) and (has_weights or in_range)
