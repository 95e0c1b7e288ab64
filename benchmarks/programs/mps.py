"""Writing a program as an .mps file, which every peer reads."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from openlm.problems.programs.linear import LinearProgram


def write_mps(program: LinearProgram, path: Path) -> None:
    """It is minimised, and has no constant. Variables without names are x0, x1 and so on."""
    path.write_text("\n".join([*_lines(program), ""]))


def _lines(program: LinearProgram) -> Iterator[str]:
    names = program.names or [f"x{number}" for number in range(len(program.costs))]
    rows = list(enumerate(zip(program.lower.tolist(), program.upper.tolist(), strict=True)))
    yield from ("NAME program", "ROWS", " N cost")
    for row, (lower, upper) in rows:
        kind = "E" if lower == upper else "G" if lower > -np.inf else "L" if upper < np.inf else "N"
        yield f" {kind} r{row}"
    yield "COLUMNS"
    columns, costs = program.matrix.tocsc(), program.costs * (-1.0 if program.maximize else 1.0)
    for number, name in enumerate(names):
        own, is_whole = slice(*columns.indptr[number : number + 2]), bool(program.is_whole[number])
        yield from [" m 'MARKER' 'INTORG'"] * is_whole
        yield f" {name} cost {costs[number] + 0.0}"
        entries = zip(columns.indices[own].tolist(), columns.data[own].tolist(), strict=True)
        yield from (f" {name} r{row} {value}" for row, value in entries)
        yield from [" m 'MARKER' 'INTEND'"] * is_whole
    yield "RHS"
    for row, (lower, upper) in rows:
        if np.isfinite(side := lower if lower > -np.inf else upper):
            yield f" rhs r{row} {side}"
    yield "RANGES"
    for row, (lower, upper) in rows:
        if 0 < upper - lower < np.inf:
            yield f" range r{row} {upper - lower}"
    yield "BOUNDS"
    for name, least, most in zip(names, program.least, program.most, strict=True):
        yield f" LO bound {name} {least}" if least > -np.inf else f" MI bound {name}"
        yield f" UP bound {name} {most}" if most < np.inf else f" PL bound {name}"
    yield "ENDATA"
