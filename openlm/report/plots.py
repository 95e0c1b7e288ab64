"""The report's plots, for the runs of one task."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations, islice
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from openlm.report.runs import TEST_LENGTH, Run, group, order, swept_keys

_MOST_HEAT_MAPS = 6
_MOST_IN_LEGEND = 24
_STYLES = ("-", "--", ":", "-.")


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    figure: Figure


def plots(runs: list[Run]) -> Iterator[Plot]:
    metric = runs[0].headline.replace("_", " ")
    keys = [key for key in swept_keys(runs) if key != "seed"]
    scored = [run for run in runs if run.score is not None]
    seeded = "seed" in swept_keys(scored)
    plotted = [key for key in swept_keys(scored) if key != "seed"] or ["seed"] * seeded
    for key in (key for key in plotted if key != TEST_LENGTH):  # which has a plot of its own
        yield _against_key([run for run in scored if key in run.settings], key, plotted, metric)
    for pair in islice(combinations(plotted, 2), _MOST_HEAT_MAPS):
        if both := [run for run in scored if all(key in run.settings for key in pair)]:
            yield _heat_map(both, *pair, metric)
    if trained := [run for run in runs if run.curves]:
        yield _learning_curves(trained, keys, metric)
    series = [key for key in keys if key != TEST_LENGTH]
    if measured := [run for run in runs if run.by_length]:
        yield _against_length(measured, series, metric)
    asked = [run for run in scored if "test/failure/format" in run.metrics]
    named = list(dict.fromkeys(["solver", *series]))
    for label, own in group(asked, lambda run: run.describe(named)).items():
        yield _failure_kinds(own, label)


def over_seeds(points: Iterable[tuple[Run, float]]) -> tuple[float, float, float]:
    """In percent: the mean, least and greatest over seeds, of each seed's mean."""
    by_seed = defaultdict(list)
    for run, value in points:
        by_seed[run.settings.get("seed")].append(100 * value)
    means = [fmean(values) for values in by_seed.values()]
    return fmean(means), min(means), max(means)


def _scores(runs: Iterable[Run]) -> list[tuple[Run, float]]:
    return [(run, run.score) for run in runs if run.score is not None]


def _figure(columns: int = 1) -> tuple[Figure, Any]:
    figure = Figure(figsize=(6.4 if columns == 1 else 10, 3.8), layout="constrained")
    return figure, figure.subplots(1, columns)


def _values(runs: list[Run], key: str) -> list[Any]:
    return sorted({run.settings.get(key) for run in runs}, key=order)


def _name_ticks(axis: Any, values: list[Any]) -> None:
    names = [f"{value:.3g}" if isinstance(value, float) else str(value) for value in values]
    crowded = axis.axis_name == "x" and sum(map(len, names)) > 50
    short = [name if len(name) <= 32 else f"...{name[-29:]}" for name in names]
    axis.set_ticks(
        range(len(values)), short, **({"rotation": 30, "ha": "right"} if crowded else {})
    )


def _with_spread(axes: Axes, x: Any, figures: list[tuple[float, ...]], **style: Any) -> Any:
    mean, least, greatest = np.array(figures).T
    return axes.errorbar(
        x, mean, np.abs([mean - least, greatest - mean]), marker="o", capsize=4, **style
    )


def _style(number: int) -> dict[str, Any]:
    return {"color": f"C{number % 10}", "linestyle": _STYLES[number // 10 % len(_STYLES)]}


def _legend(figure: Figure, lines: dict[str, Any]) -> None:
    if any(lines) and len(lines) <= _MOST_IN_LEGEND:
        columns = max(1, int(figure.get_figwidth() * 15) // (max(map(len, lines)) + 8))
        figure.set_figheight(figure.get_figheight() + 0.19 * -(-len(lines) // columns))
        place: dict[str, Any] = {"loc": "outside lower center", "ncols": columns}
        figure.legend(lines.values(), lines.keys(), fontsize=8, frameon=False, **place)


def _against_key(runs: list[Run], key: str, keys: list[str], metric: str) -> Plot:
    figure, axes = _figure()
    values, at = _values(runs, key), group(runs, lambda run: run.settings[key])
    for x, value in enumerate(values):
        scores = [100 * score for _, score in _scores(at[value])]
        axes.plot([x + 0.06] * len(scores), scores, ".", color="grey", alpha=0.6)
    ordered = key != "seed" and all(isinstance(value, int | float) for value in values)
    figures: Any = [over_seeds(_scores(at[value])) for value in values]
    _with_spread(axes, range(len(values)), figures, linestyle="-" if ordered else "none")
    _name_ticks(axes.xaxis, values)
    axes.set(xlabel=key, ylabel=f"{metric}, %", xlim=(-0.4, len(values) - 0.6), ylim=(-3, 103))
    others = ", ".join(other for other in keys if other != key)
    averaged = f" Each seed's figure is its mean over {others}." if others else ""
    caption = f"The mean over seeds, with the least and the greatest.{averaged} Grey dots are runs."
    return Plot(f"{metric} against {key}", caption, figure)


def _heat_map(runs: list[Run], row_key: str, column_key: str, metric: str) -> Plot:
    figure, axes = _figure()
    rows, columns = _values(runs, row_key), _values(runs, column_key)
    grid = np.full((len(rows), len(columns)), np.nan)
    cells = group(runs, lambda run: (run.settings[row_key], run.settings[column_key]))
    for (row, column), own in cells.items():
        y, x = rows.index(row), columns.index(column)
        grid[y, x] = over_seeds(_scores(own))[0]
        colour = "black" if grid[y, x] > 55 else "white"
        axes.text(x, y, f"{grid[y, x]:.1f}", ha="center", va="center", color=colour)
    image = axes.imshow(grid, vmin=0, vmax=100, aspect="auto", origin="lower")
    figure.colorbar(image, label=f"{metric}, %")
    _name_ticks(axes.xaxis, columns)
    _name_ticks(axes.yaxis, rows)
    axes.set(xlabel=column_key, ylabel=row_key)
    caption = "The mean over seeds and any other swept keys. A blank cell has no result."
    return Plot(f"heat map of {row_key} and {column_key}", caption, figure)


def _learning_curves(runs: list[Run], keys: list[str], metric: str) -> Plot:
    figure, (left, right) = _figure(2)
    # REINFORCE's loss is only a means to a gradient; its reward is what shows progress.
    rewarded = all(any("train/reward" in row for row in run.curves) for run in runs)
    objective, lines = "train/reward" if rewarded else "train/loss", {}
    for number, (label, own) in enumerate(group(runs, lambda run: run.describe(keys)).items()):
        for run in own:
            for axes, name, scale in ((left, objective, 1), (right, f"val/{run.headline}", 100)):
                rows = [row for row in run.curves if name in row]
                points = [row["step"] for row in rows], [scale * row[name] for row in rows]
                marker = "." if axes is right or len(rows) == 1 else ""
                (lines[label],) = axes.plot(*points, marker=marker, linewidth=1, **_style(number))
    losses = [row[objective] for run in runs for row in run.curves if objective in row]
    scale_name = "log" if not rewarded and losses and min(losses) > 0 else "linear"
    left.set(xlabel="step", ylabel=objective.replace("train/", "training "), yscale=scale_name)
    if scale_name == "log":  # the default labels are mathtext, which the page turns off
        left.yaxis.set(major_formatter=LogFormatter(), minor_formatter=LogFormatter())
    right.set(xlabel="step", ylabel=f"validation {metric}, %", ylim=(-3, 103))
    _legend(figure, lines)
    return Plot("learning curves", "One line for each run; seeds share a colour.", figure)


def _against_length(runs: list[Run], keys: list[str], metric: str) -> Plot:
    figure, axes = _figure()
    lines = {}
    for number, (label, own) in enumerate(group(runs, lambda run: run.describe(keys)).items()):
        lengths = sorted({length for run in own for length in run.by_length})
        figures: Any = [
            over_seeds((run, run.by_length[n]) for run in own if n in run.by_length)
            for n in lengths
        ]
        lines[label] = _with_spread(axes, lengths, figures, **_style(number))
    axes.set(xlabel="test length", ylabel=f"{metric}, %", xscale="log", ylim=(-3, 103))
    lengths = sorted({length for run in runs for length in run.by_length})
    ticks = lengths[:: -(-len(lengths) // 9)]
    axes.set_xticks(ticks, [f"{length:,}" for length in ticks])
    axes.minorticks_off()
    _legend(figure, lines)
    caption = "The mean over seeds, with the least and the greatest."
    return Plot(f"{metric} against test length", caption, figure)


def _failure_kinds(runs: list[Run], label: str) -> Plot:
    figure, axes = _figure()
    lengths, at = _values(runs, TEST_LENGTH), group(runs, lambda run: run.settings.get(TEST_LENGTH))

    def shares(name: str) -> np.ndarray:
        return np.array([over_seeds((r, r.metrics[name]) for r in at[n])[0] for n in lengths])

    solved = shares("test/exact_accuracy")
    parts = {"solved": solved, "wrong attempt": shares("test/completion_rate") - solved}
    for name in runs[0].metrics:
        if name.startswith("test/failure/"):
            parts[name.removeprefix("test/failure/").replace("_", " ")] = shares(name)
    bottom, bars = np.zeros(len(lengths)), {}
    for name, heights in parts.items():
        bars[name] = axes.bar(range(len(lengths)), heights, bottom=bottom)
        bottom = bottom + heights
    _name_ticks(axes.xaxis, ["from a file" if n is None else n for n in lengths])
    axes.set(xlabel="test length", ylabel="replies, %", ylim=(0, 100))
    _legend(figure, bars)
    return Plot(f"replies of {label}", "Transport errors are left out.", figure)
