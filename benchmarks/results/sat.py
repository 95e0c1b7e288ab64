"""The bundled SAT policy beside hand-made searches and a complete solver."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.results.study import Study, effort, measure, solve
from benchmarks.speed.harness import Table, duration

NAMES = {
    "policy": "learned",
    "probsat": "probSAT",
    "novelty": "Novelty+",
    "walksat": "WalkSAT",
    "paws": "PAWS",
    "cadical": "CaDiCaL",
}
# Clause length, variables, clauses for each, formulas, and the most flips.
LARGE = [
    (3, 5000, 4.2, 30, 20_000_000),
    (5, 500, 20.0, 60, 5_000_000),
    (3, 50_000, 4.1, 3, 60_000_000),
    (3, 50_000, 4.15, 3, 60_000_000),
]


def small(study: Study) -> Iterator[Table]:
    table = Table("Small 3-SAT", ["formulas", "solver", "tries solved", "median flips", "time"])
    length = study.size(200, 10)
    limit = study.size(100_000, 50)
    sets: dict[str, dict[str, Any]] = {
        f"generated, {length} variables": {"length": length, "count": study.size(100, 2)}
    }
    sets |= {f"SATLIB {path.name}": {"instances": path} for path in study.files("satlib/uf250-*")}
    settings = {"task.tries": study.size(25, 1), "task.max_flips": limit}
    for name, formulas in sets.items():
        for solver in ("policy", "probsat", "novelty", "walksat", "paws"):
            figures = measure("sat", solver=solver, settings=settings, **formulas)
            table.rows.append([name, NAMES[solver], *effort(figures, limit)])
    yield table


def large(study: Study) -> Iterator[Table]:
    header = ["formulas", "solver", "solved", "median flips", "mean time", "clauses left"]
    for size, length, density, count, limit in study.size(LARGE, [(5, 60, 9.0, 2, 50)]):
        table = Table(f"{size}-SAT, {count} formulas, at most {limit:,} flips", header)
        settings = {"task.clause_size": size, "task.tries": 1, "task.max_flips": limit}
        for solver in ("policy", "probsat"):
            figures = measure(
                "sat", solver=solver, length=length, density=density, count=count, settings=settings
            )
            name = f"{length:,} variables, ratio {density}"
            left = figures["mean_unsatisfied"]
            table.rows.append([name, NAMES[solver], *effort(figures, limit), f"{left:.1f}"])
        yield table


def files(study: Study) -> Iterator[Table]:
    solvers = ("policy", "probsat", "paws", "cadical")
    limit = study.size(10, 0.1)
    table = Table(f"openlm solve, at most {limit} s", ["file", *(NAMES[one] for one in solvers)])
    paths = study.files(
        *(f"satlib/{kind}/*" for kind in ("large-random", "planning", "scheduling"))
    )

    def cell(path: Path, solver: str, limit: float) -> str:
        code, _, seconds = solve(path, "--solver", solver, "--time-limit", limit)
        return duration(seconds) if code else "no"

    for solver in solvers if paths else ():
        cell(paths[0], solver, 0.1)  # loads the kernels
    for path in paths:
        table.rows.append([path.name.split(".cnf")[0], *(cell(path, s, limit) for s in solvers)])
    yield table
