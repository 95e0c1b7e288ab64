"""Running one solver on one binary program, and the files that the peers' programs read."""

import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

import openlm
from openlm.problems.programs.encoding import encode, whole_rows
from openlm.search import BinaryProgram

_READING_SECONDS = 0.5  # a peer's program gets these on top, since ours are given arrays


class Outcome(NamedTuple):
    cost: float | None  # the verifier's; None without a solution
    is_proved: bool = False
    can_read: bool = True


@dataclass(frozen=True)
class Ours:
    """A solver that `openlm.predict` runs."""

    solver: str = "policy"
    ckpt: Path | None = None
    local_search_only: bool = False

    def __call__(self, program: BinaryProgram, seconds: float, seed: int) -> Outcome:
        torch.set_num_threads(1)
        (line,) = openlm.predict(
            "binary_program" if self.ckpt is None else openlm.load_policy(self.ckpt),
            program,
            solver=self.solver,
            time_limit=seconds,
            seed=seed,
            device="cpu",
            settings={"solver.local_search_only": True} if self.local_search_only else {},
        )
        return Outcome(line["cost"], line["status"] == "optimal")


class Row(NamedTuple):
    """The coefficients of the literals that hold must add up to the bound."""

    weight: int  # 0 for a hard row
    bound: int
    coefficients: list[int]
    literals: list[int]  # as in DIMACS


@dataclass(frozen=True)
class SPBMaxSAT:
    """Zheng, Chen, Li and He's program. It takes no seed, and reads only clauses."""

    path: Path

    def __call__(self, program: BinaryProgram, seconds: float, seed: int) -> Outcome:
        rows = list(_rows_of(program))
        top = 1 + sum(row.weight for row in rows)
        lines = []
        hard_clauses: set[tuple[int, ...]] = set()
        for row in rows:
            if row.bound == 1:
                clauses = [tuple(row.literals)]
            elif not row.weight and row.bound + 1 == sum(row.coefficients) == len(row.literals):
                clauses = list(combinations(row.literals, 2))  # at most one of them fails
            else:
                return Outcome(None, can_read=False)
            for clause in clauses:
                if row.weight or clause not in hard_clauses:
                    lines.append(f"{row.weight or top} {' '.join(map(str, clause))} 0")
            if not row.weight:
                hard_clauses.update(clauses)
        text = _file_text(lines, program.variables, top)
        return _run(self.path, [], program, text, "v ", seconds)


@dataclass(frozen=True)
class NuPBO:
    """Chu, Cai, Luo, Lei and Peng's program. It miscounts a soft row of several literals."""

    path: Path

    def __call__(self, program: BinaryProgram, seconds: float, seed: int) -> Outcome:
        rows = list(with_soft_literals_only(_rows_of(program), program.variables))
        variables = max([program.variables, *(abs(row.literals[-1]) for row in rows)])
        top = 1 + sum(row.weight for row in rows)
        lines = [
            " ".join(map(str, [row.weight or top, row.bound, *_interleaved(row), 0]))
            for row in rows
        ]
        text = _file_text(lines, variables, top)
        return _run(self.path, [str(seed + 1)], program, text, "s ", seconds)


def with_soft_literals_only(rows: Iterable[Row], variables: int) -> Iterator[Row]:
    """A longer soft row becomes a hard one, which a new variable can excuse at the row's weight."""
    for row in rows:
        if row.weight and len(row.literals) > 1:
            variables += 1
            yield Row(0, row.bound, [*row.coefficients, row.bound], [*row.literals, variables])
            yield Row(row.weight, 1, [1], [-variables])
        else:
            yield row


def _interleaved(row: Row) -> list[int]:
    return [number for pair in zip(row.coefficients, row.literals, strict=True) for number in pair]


def _rows_of(program: BinaryProgram) -> Iterator[Row]:
    """The peers get the rows as our search has them, with the same simplifications."""
    from scipy.sparse import csc_array

    rows = encode(program).rows
    shape = len(rows.kinds), program.variables
    matrix = csc_array((rows.effects, rows.occurrences, rows.occurrence_starts), shape).tocsr()
    for number, weight in enumerate(rows.soft_weights.tolist()):
        own = slice(*matrix.indptr[number : number + 2])
        signed = matrix.data[own]
        bound = int(-rows.slack_at_zero[number] - signed[signed < 0].sum())
        literals = np.sign(signed) * (matrix.indices[own] + 1)
        yield Row(weight, bound, abs(signed).tolist(), literals.tolist())


def _file_text(lines: list[str], variables: int, top: int) -> str:
    return "\n".join([f"p wcnf {variables} {len(lines)} {top}", *lines, ""])


def _run(
    executable: Path,
    arguments: list[str],
    program: BinaryProgram,
    text: str,
    answer_prefix: str,
    seconds: float,
) -> Outcome:
    """Both programs print their best assignment on SIGTERM. Our verifier gives its cost."""
    with tempfile.TemporaryDirectory() as folder:
        given, printed = Path(folder, "program"), Path(folder, "printed")
        given.write_text(text)
        with printed.open("w") as out:
            process = subprocess.Popen([str(executable), str(given), *arguments], stdout=out)
        try:
            process.wait(seconds + _READING_SECONDS)
        except subprocess.TimeoutExpired:
            process.terminate()
            process.wait()
        answers = [x for x in printed.read_text().splitlines() if x.startswith(answer_prefix)]
    if not answers:
        return Outcome(None)
    digits = answers[-1][2:].replace(" ", "")[: program.variables]
    cost = program.cost([int(digit) for digit in digits])
    return Outcome(None if cost is None else float(cost))


def write_opb(program: BinaryProgram, path: Path) -> None:
    """For whole costs. Soft rows are written as in a .wbo file."""

    def terms(coefficients: list[int], variables: list[int]) -> str:
        pairs = zip(coefficients, variables, strict=True)
        return " ".join(f"{coefficient:+} x{variable + 1}" for coefficient, variable in pairs)

    matrix, lower, upper = whole_rows(program)
    objective = terms(program.costs.tolist(), list(range(program.variables)))
    with path.open("w") as file:
        print(f"{'max' if program.maximize else 'min'}: {objective} ;", file=file)
        for row in np.flatnonzero(np.diff(matrix.indptr)):
            own = slice(*matrix.indptr[row : row + 2])
            weight = f"[{program.weights[row]}] " if program.is_soft[row] else ""
            left = weight + terms(matrix.data[own].tolist(), matrix.indices[own].tolist())
            if program.lower[row] > -np.inf:
                print(f"{left} >= {lower[row]} ;", file=file)
            if program.upper[row] < np.inf:
                print(f"{left} <= {upper[row]} ;", file=file)
