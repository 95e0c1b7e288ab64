"""The bundled colouring policy beside focused Metropolis search, TabuCol and DSATUR."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.results.study import TUNING_SEED, Study, effort, measure, solve
from benchmarks.speed.harness import Table

NAMES = {"policy": "learned", "fms": "FMS", "tabucol": "TabuCol", "dsatur": "DSATUR"}
# Colours, vertices, mean degree, graphs, and the most steps.
SETS = [
    (3, 1024, 4.4, 40, 5_000_000),
    (3, 1024, 4.5, 40, 5_000_000),
    (3, 10_000, 4.35, 6, 30_000_000),
    (5, 1024, 12.5, 12, 5_000_000),
]
TINY = [(3, 20, 4.0, 2, 50)]
ETAS = {3: (0.29, 0.32, 0.35, 0.38), 5: (0.17, 0.2, 0.23, 0.26)}
BEST_KNOWN = {
    "DSJC125.1": 5,
    "DSJC125.5": 17,
    "DSJC500.1": 12,
    "anna": 11,
    "homer": 13,
    "le450_15c": 15,
    "le450_25c": 25,
    "le450_5a": 5,
    "myciel5": 6,
    "qg.order30": 30,
    "queen8_8": 9,
    "r125.1": 5,
    "r250.1c": 64,
    "school1": 14,
}
EFFORT = ["solved", "median steps", "mean time", "conflicts left"]


def _cells(case: tuple[int, int, float, int, int], solver: str, **tuned: float) -> list[str]:
    colors, length, density, count, limit = case
    settings = {"task.colors": colors, "task.tries": 1, "task.max_flips": limit}
    figures = measure(
        "coloring",
        solver=solver,
        length=length,
        density=density,
        count=count,
        settings=settings | {f"solver.{key}": value for key, value in tuned.items()},
        **({"seed": TUNING_SEED} if tuned else {}),
    )
    name = f"{count} of {length:,} vertices, degree {density}, {colors} colours"
    return [name, *effort(figures, limit), f"{figures['mean_unsatisfied']:.1f}"]


def tuning(study: Study) -> Iterator[Table]:
    table = Table("Tuning FMS", ["eta", "graphs", *EFFORT])
    for case in study.size([(3, 1024, 4.4, 24, 5_000_000), SETS[-1]], TINY):
        table.rows += [[str(eta), *_cells(case, "fms", eta=eta)] for eta in ETAS[case[0]]]
    yield table


def generated(study: Study) -> Iterator[Table]:
    table = Table("Uniform random graphs", ["graphs", "solver", *EFFORT])
    for case in study.size(SETS, TINY):
        for solver in ("policy", "fms"):
            name, *cells = _cells(case, solver)
            table.rows.append([name, NAMES[solver], *cells])
    yield table


def files(study: Study) -> Iterator[Table]:
    solvers = ("policy", "tabucol", "dsatur")
    limit = study.size(10, 0.1)
    header = ["graph", "best known", *(NAMES[solver] for solver in solvers)]
    table = Table(f"The fewest colours that openlm solve finds in {limit} s", header)

    def fewest(path: Path, solver: str) -> str:
        code, out, _ = solve(path, "--solver", solver, "--time-limit", limit)
        return "none" if code else str(len(set(json.loads(out)["colors"])))

    for path in study.files("dimacs-col/*.col"):
        known = str(BEST_KNOWN.get(path.stem, ""))
        table.rows.append([path.stem, known, *(fewest(path, solver) for solver in solvers)])
    yield table
