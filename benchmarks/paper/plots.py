"""The plots of `make reproduce`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.paper.intervals import wilson
from openlm.runs.folder import RunFolder, read_json


def closed_form(window: int, length: float | np.ndarray, density: float = 0.01) -> np.ndarray:
    """A stretch is missed when it needs a flip and ends in `window` zeros."""
    return np.asarray((1 - 2.0 ** -(window + 1)) ** (length * density + 1))


def _percent_with_errors(shares: list[float], count: int) -> tuple[np.ndarray, np.ndarray]:
    percent = 100 * np.array(shares)
    bounds = 100 * np.array([wilson(share, count) for share in shares]).T
    return percent, np.abs(bounds - percent)


def accuracy_against_length(runs: dict[str, RunFolder], path: Path) -> None:
    figure = Figure(figsize=(7.5, 4.5), layout="constrained")
    axes = figure.subplots()
    windows = sorted({run.config()["task"]["window"] for run in runs.values()})
    longest = 512
    for label, run in runs.items():
        config = run.config()
        measured = read_json(run.lengths_file)
        task = config["task"]
        lengths = [int(length) for length in measured]
        percent, errors = _percent_with_errors([*measured.values()], config["data"]["curve_size"])
        colour = f"C{windows.index(task['window'])}" if task["teacher"] == "backtracking" else "k"
        marker = "s" if task["see_position"] else "o"
        face = "none" if task["see_position"] else colour
        axes.errorbar(lengths, percent, errors, fmt=marker, color=colour, mfc=face, label=label)
        longest = max(longest, *lengths)
    grid = np.geomspace(512, longest, 200)
    for number, window in enumerate(windows):
        axes.plot(grid, 100 * closed_form(window, grid), color=f"C{number}", linewidth=1)
    axes.plot([], [], color="grey", linewidth=1, label="closed form")
    axes.plot([2048], [76], "*", color="tab:red", markersize=11, label="the paper's 76%", zorder=0)
    axes.set(xscale="log", xlabel="test length (trained at 512)", ylabel="exact accuracy, %")
    ticks = [512 * 4**power for power in range(8) if 512 * 4**power <= longest]
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.minorticks_off()
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)


def ablation(runs: dict[str, RunFolder], path: Path) -> None:
    figure = Figure(figsize=(7.5, 3.6), layout="constrained")
    axes = figure.subplots()
    metrics = [run.metrics() for run in runs.values()]
    shares = [one["test/exact_accuracy"] for one in metrics]
    percent, errors = _percent_with_errors(shares, metrics[0]["test/instances"])
    axes.bar_label(axes.barh(list(runs), percent, xerr=errors), fmt="%.1f", padding=3)
    axes.invert_yaxis()
    axes.set(xlabel="exact accuracy at n=2048, %", xlim=(0, 112))
    figure.savefig(path, dpi=110)
