"""Flips of the learned search and the classic ones: the table and the plot of docs/sat.md."""

import argparse
import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.runs import new_folder, run
from openlm.runs.console import print_table
from openlm.runs.folder import RunFolder

SOLVERS = {"walksat": "WalkSAT", "probsat": "probSAT", "novelty": "Novelty+", "policy": "learned"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", help="a folder of CNF files, or a number of variables")
    parser.add_argument("--ckpt", default="bundled")
    parser.add_argument("--size", type=int, default=100, help="formulas in a generated set")
    args = parser.parse_args()

    folder, rows = new_folder("sat_table"), []
    results: dict[str, dict[str, RunFolder]] = {}
    for source in args.sets:
        name = f"generated-{source}" if source.isdigit() else Path(source).name
        data = f"data.test_length={source}" if source.isdigit() else f'data.test_path="{source}"'
        shared = ["task=sat", data, f"data.test_size={args.size}", f'ckpt_path="{args.ckpt}"']
        runs = {s: run("evaluate", folder / name / s, f"solver={s}", *shared) for s in SOLVERS}
        results[name] = runs
        flips = {solver: one.metrics()["test/median_flips"] for solver, one in runs.items()}
        cells = [f"{flips[s]:,.0f} ({runs[s].metrics()['test/solved_rate']:.1%})" for s in SOLVERS]
        margins = [f"{flips[s] / max(1, flips['policy']):.2f}" for s in ("probsat", "novelty")]
        rows.append([name, *cells, *margins])
    header = ["formulas", *SOLVERS.values(), "probSAT / learned", "Novelty+ / learned"]
    print_table(header, rows, "Median flips (share of tries solved)")
    plot(dict(list(results.items())[:2]), folder / "solved.png")
    print(f"Plot of the first two sets: {folder / 'solved.png'}")


def plot(results: dict[str, dict[str, RunFolder]], path: Path) -> None:
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    panels = figure.subplots(1, len(results), sharey=True, squeeze=False)[0]
    for axes, (name, runs) in zip(panels, results.items(), strict=True):
        for solver, one in runs.items():
            lines = map(json.loads, one.predictions_file.read_text().splitlines())
            flips = np.sort([np.inf if n is None else n for line in lines for n in line["flips"]])
            grid = np.geomspace(10, one.config()["task"]["max_flips"], 300)
            solved = 100 * np.searchsorted(flips, grid, side="right") / len(flips)
            axes.plot(grid, solved, label=SOLVERS[solver])
        axes.set(title=name, xlabel="flips", xscale="log")
    panels[0].set(ylabel="tries solved, %")
    panels[0].legend(frameon=False)
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    main()
