"""The bundled SAT policy beside hand-made searches and a complete solver."""

import math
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
}
SEEDS = 3  # for each file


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


def files(study: Study) -> Iterator[Table]:
    flags: dict[str, list[object]] = {
        "learned": [],
        **{str(path): ["--ckpt", path] for path in study.policies_for("sat")},
        "probSAT": ["--solver=probsat"],
        "PAWS": ["--solver=paws"],
        "PAWS, max_inc=5": study.solver_flags("paws", max_inc=5),
        "CaDiCaL": ["--solver=cadical"],
    }
    limit = study.size(5, 0.1)
    title = f"openlm solve, at most {limit} s: the median time of {SEEDS} seeds"
    table = Table(title, ["file", *flags])
    paths = study.files(
        *(f"satlib/{kind}/*" for kind in ("large-random", "planning", "scheduling"))
    )

    def seconds_of(path: Path, own: list[object], limit: float, seed: int) -> float:
        code, _, seconds = solve(path, *own, "--time-limit", limit, "--seed", seed)
        return seconds if code else math.inf

    def cell(path: Path, own: list[object]) -> str:
        times: list[float] = []
        while len(times) < SEEDS and times.count(math.inf) <= SEEDS // 2:
            times.append(seconds_of(path, own, limit, len(times)))
        middle = sorted(times)[SEEDS // 2]
        return "no" if middle == math.inf else duration(middle)

    for own in flags.values() if paths else ():
        seconds_of(paths[0], own, 0.1, 0)  # loads the kernels
    for path in paths:
        table.rows.append([path.name.split(".cnf")[0], *(cell(path, x) for x in flags.values())])
    yield table
