"""The beam on the public puzzles, beside the hand-made solvers and the published lengths."""

import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean

import torch
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

import openlm
from benchmarks.results.study import Study, with_interval
from benchmarks.speed.harness import Table, duration
from openlm.beam.solver import BeamSearch
from openlm.core.problem import Record
from openlm.core.solver import Solver
from openlm.problems.reading import read_records
from openlm.tasks.puzzle.solvers import IDAStar, Kociemba, ManhattanBeam
from openlm.tasks.puzzle.task import Puzzle

LEARNED, HAND_MADE = "learned beam", "hand-made beam"
WIDTHS: dict[str, dict[str, tuple[int, ...]]] = {
    "tiles15": {LEARNED: (1, 16, 256, 1536, 3072), HAND_MADE: (16, 256, 2048, 16_384)},
    "tiles24": {LEARNED: (16, 256, 4096), HAND_MADE: (256, 2048, 32_768)},
    "cube3": {LEARNED: (256, 2048, 16_384)},
}
# By Takano's result files, for 1,000 cubes of which these are the first 100.
EFFICIENT_CUBE = {1024: 23.3, 262_144: 21.26}
DEEP_CUBE_A = 21.35
_TITLES = {"tiles15": "15-puzzle", "tiles24": "24-puzzle", "cube3": "3x3x3 cube"}


@dataclass(frozen=True)
class Outcome:
    solver: str
    width: int | None
    lengths: list[int | None]
    seconds: list[float]

    @property
    def found(self) -> list[int]:
        return [length for length in self.lengths if length is not None]


def files(study: Study) -> Iterator[Table]:
    header = ["puzzle", "solver", "width", "solved", "optimal", "moves", "mean time", "longest"]
    table = Table("Puzzles: each start is solved by itself", header)
    results = {}
    for name in WIDTHS:
        for path in study.files(f"puzzles/{name}.txt"):
            task = Puzzle(name)
            records = list(read_records(task, path, for_policy=True))[: study.size(None, 2)]
            optima = list(map(int, path.with_suffix(".optimal").read_text().split()))
            optima = optima[: len(records)]
            table.rows.append([name, "optimal", "", "", "", f"{fmean(optima):.2f}", "", ""])
            outcomes = []
            for label, width, solver in _contenders(name, study.quick):
                outcomes.append(_run(label, width, task, solver, records))
                table.rows.append([name, *_cells(outcomes[-1], optima)])
                print(table.rows[-1], file=sys.stderr, flush=True)
            results[name] = outcomes, fmean(optima)
    if results:
        _plot(results, study.folder / "puzzles.png")
    yield table


def _contenders(name: str, quick: bool) -> Iterator[tuple[str, int | None, Solver]]:
    for label, widths in WIDTHS[name].items():
        for width in (8,) if quick else widths:
            yield label, width, BeamSearch(width) if label == LEARNED else ManhattanBeam(width)
    if name == "tiles15":  # it would take days on a 24-puzzle
        yield "IDA*", None, IDAStar(1000) if quick else IDAStar()
    if name == "cube3" and find_spec("kociemba") is None:
        print("Kociemba's solver is left out: install the kociemba extra.", file=sys.stderr)
    elif name == "cube3":
        yield "Kociemba", None, Kociemba()


def _run(
    label: str, width: int | None, task: Puzzle, solver: Solver, records: list[Record]
) -> Outcome:
    near_goal = task.rules.apply(
        torch.tensor([task.rules.goal], dtype=torch.uint8), torch.tensor([1])
    )
    lengths, seconds = [], []
    for start in (near_goal[0].tolist(), *(list(record.data) for record in records)):
        started = time.perf_counter()
        (line,) = openlm.predict(task, [start], solver=solver, device="cpu")
        seconds.append(time.perf_counter() - started)
        lengths.append(line["length"] if line["status"] == "solved" else None)
    return Outcome(label, width, lengths[1:], seconds[1:])  # the first start only warms up


def _cells(outcome: Outcome, optima: list[int]) -> list[str]:
    optimal = sum(found == best for found, best in zip(outcome.lengths, optima, strict=True))
    return [
        outcome.solver,
        f"{outcome.width:,}" if outcome.width else "",
        f"{len(outcome.found)} of {len(optima)}",
        str(optimal),
        with_interval(outcome.found, 2) if outcome.found else "",
        duration(fmean(outcome.seconds)),
        duration(max(outcome.seconds)),
    ]


def _plot(results: dict[str, tuple[list[Outcome], float]], path: Path) -> None:
    """Only a solver that solved every start has a point."""
    figure = Figure(figsize=(11, 6), layout="constrained")
    panels = figure.subplots(2, len(results), squeeze=False, sharey="col")
    for (name, (outcomes, optimal)), (by_width, by_time) in zip(
        results.items(), panels.T, strict=True
    ):
        complete = [one for one in outcomes if None not in one.lengths]
        for solver in dict.fromkeys(one.solver for one in complete):
            own = [one for one in complete if one.solver == solver]
            lengths = [fmean(one.found) for one in own]
            colour = {LEARNED: "C0", HAND_MADE: "C1"}.get(solver, "C2")
            seconds = [fmean(one.seconds) for one in own]
            by_time.plot(seconds, lengths, "o-", color=colour, label=solver)
            if own[0].width:
                by_width.plot([one.width for one in own], lengths, "o-", color=colour, label=solver)
        if name == "cube3":
            published = list(EFFICIENT_CUBE), list(EFFICIENT_CUBE.values())
            by_width.plot(*published, "s--", color="C4", label="EfficientCube, published")
            by_width.axhline(DEEP_CUBE_A, color="C5", linestyle=":", label="DeepCubeA, published")
        by_width.set(title=_TITLES[name], xlabel="width")
        by_time.set(xlabel="seconds for each start")
        for axes in (by_width, by_time):
            axes.axhline(optimal, color="grey", linewidth=1, label="optimal")
            axes.set(xscale="log", ylabel="mean moves")
            axes.xaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
            axes.legend(fontsize=8, frameon=False)
    figure.savefig(path, dpi=100)
