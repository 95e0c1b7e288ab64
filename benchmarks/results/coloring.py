"""The bundled colouring policy beside TabuCol and DSATUR, and the tuning of FMS."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.results.study import TUNING_SEED, Study, effort, measure, solve
from benchmarks.speed.harness import Table

# Colours, vertices, mean degree, graphs, and the most steps.
SETS = [(3, 1024, 4.4, 24, 5_000_000), (5, 1024, 12.5, 12, 5_000_000)]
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


def _cells(case: tuple[int, int, float, int, int], eta: float) -> list[str]:
    colors, length, density, count, limit = case
    settings = {"task.colors": colors, "task.tries": 1, "task.max_flips": limit}
    figures = measure(
        "coloring",
        solver="fms",
        length=length,
        density=density,
        count=count,
        settings=settings | {"solver.eta": eta},
        seed=TUNING_SEED,
    )
    name = f"{count} of {length:,} vertices, degree {density}, {colors} colours"
    return [name, *effort(figures, limit), f"{figures['mean_unsatisfied']:.1f}"]


def tuning(study: Study) -> Iterator[Table]:
    table = Table("Tuning FMS", ["eta", "graphs", *EFFORT])
    for case in study.size(SETS, TINY):
        table.rows += [[str(eta), *_cells(case, eta)] for eta in ETAS[case[0]]]
    yield table


def files(study: Study) -> Iterator[Table]:
    flags: dict[str, list[object]] = {
        "learned": [],
        **{str(path): ["--ckpt", path] for path in study.policies_for("coloring")},
        "TabuCol": ["--solver=tabucol"],
        "reactive TabuCol": study.solver_flags("tabucol", reactive=True),
        "DSATUR": ["--solver=dsatur"],
    }
    limit = study.size(10, 0.1)
    title = f"The fewest colours that openlm solve finds in {limit} s"
    table = Table(title, ["graph", "best known", *flags])

    def fewest(path: Path, own: list[object]) -> str:
        """A search that has the best known colouring is spared the rest of its time."""
        for seconds in (limit / 10, limit):
            code, out, _ = solve(path, *own, "--time-limit", seconds)
            colors = None if code else len(set(json.loads(out)["colors"]))
            is_greedy = not code and "found_by" in json.loads(out)
            if colors == BEST_KNOWN.get(path.stem, 0) and not is_greedy:
                break
        return "none" if colors is None else f"{colors} (greedy)" if is_greedy else str(colors)

    for path in study.files("dimacs-col/*.col"):
        known = str(BEST_KNOWN.get(path.stem, ""))
        table.rows.append([path.stem, known, *(fewest(path, own) for own in flags.values())])
    yield table
