"""The report's plots, for the runs of one task. None averages over any key but the seed."""

import textwrap
from collections.abc import Iterable, Iterator
from itertools import combinations, islice

import numpy as np

from openlm.core.scale import MetricScale
from openlm.report.against_time import quality_against_time
from openlm.report.drawing import (
    Plot,
    axis_label,
    fit_axis,
    legend,
    line_style,
    name_ticks,
    new_figure,
    plain_log_labels,
    unit,
    with_intervals,
)
from openlm.report.leading import differ, telling_figures
from openlm.report.runs import TEST_LENGTH, Run, Value, group, order, swept_keys
from openlm.report.statistics import complete_groups, distinguishing_keys, over_seeds

_MOST_HEAT_MAPS = 6
_INTERVALS = "The mean over seeds, with its 95% interval where there are several."


def plots(runs: list[Run]) -> Iterator[Plot]:
    """One whose values would all be the same is left out."""
    scale = next((run.scale for run in runs if run.scales), runs[0].scale)
    keys = distinguishing_keys(runs)
    scored = [run for run in runs if run.figure in run.metrics]
    yield from quality_against_time(runs)
    for number, figure in enumerate(telling_figures(runs)):
        groups = complete_groups([run.by(figure) for run in scored])
        if measured := [run for own in groups for run in own]:
            yield from _against_settings(measured, with_heat_maps=number == 0)
    if trained := [run for run in runs if run.curves]:
        yield _learning_curves(trained, keys, scale)
    series = [key for key in keys if key != TEST_LENGTH]
    measured = [run for run in runs if run.by_length]
    several_lengths = differ(length for run in measured for length in run.by_length)
    if several_lengths and differ(score for run in measured for score in run.by_length.values()):
        yield _against_length(measured, series, scale)
    searched = [run for run in scored if "steps" in run.outcomes]
    if any(run.outcomes["solved"].any() for run in searched):
        yield _run_lengths(searched, list(dict.fromkeys(["solver", *keys])))
    asked = [
        run
        for run in scored
        if any(_is_failure(name) and x is not None for name, x in run.metrics.items())
    ]
    for label, own in _by(asked, list(dict.fromkeys(["solver", *series]))).items():
        yield _failure_kinds(own, label)


def _against_settings(runs: list[Run], with_heat_maps: bool) -> Iterator[Plot]:
    scale = next((run.scale for run in runs if run.scales), runs[0].scale)
    keys = distinguishing_keys(runs) or swept_keys(runs)  # the seed, if nothing else varies
    keys = [key for key in keys if not _comes_with_its_group(runs, key, keys)]
    for key in keys:
        own = [run for run in runs if key in run.settings]
        has_own_plot = key == TEST_LENGTH and runs[0].figure == f"test/{runs[0].headline}"
        if not has_own_plot and differ(run.score for run in own):
            yield _against_key(own, key, keys, scale)
    if with_heat_maps:
        yield from islice(_heat_maps(runs, keys, scale), _MOST_HEAT_MAPS)


def _comes_with_its_group(runs: list[Run], key: str, keys: list[str]) -> bool:
    """As `solver.time_limit` does, if each solver has only one. Then it was not swept."""
    name = key.rpartition(".")[0]
    groups = _by(runs, [name]).values()
    return name in keys and all(len(_values(own, key)) == 1 for own in groups)


def _by(runs: list[Run], keys: list[str]) -> dict[str, list[Run]]:
    return group(runs, lambda run: run.describe(keys))


def _scores(runs: Iterable[Run]) -> list[tuple[Run, float]]:
    return [(run, run.score) for run in runs if run.score is not None]


def _values(runs: list[Run], key: str) -> list[Value]:
    return sorted({run.settings.get(key) for run in runs}, key=order)


def _against_key(runs: list[Run], key: str, keys: list[str], scale: MetricScale) -> Plot:
    figure, axes = new_figure()
    values = _values(runs, key)
    lines = {}
    ordered = key != "seed" and all(isinstance(value, int | float) for value in values)
    series = _by(runs, [other for other in keys if other != key])
    for number, (label, own) in enumerate(series.items()):
        at = group(own, lambda run: run.settings[key])
        present = [value for value in values if value in at]
        x = np.array([values.index(value) for value in present]) + 0.3 * (
            (number + 0.5) / len(series) - 0.5
        )
        style = line_style(number) | ({} if ordered else {"linestyle": "none"})
        lines[label] = with_intervals(
            axes, x, [over_seeds(_scores(at[v])) for v in present], scale, **style
        )
        for place, value in zip(x, present, strict=True):
            scores = [unit(scale) * score for _, score in _scores(at[value])]
            axes.plot([place] * len(scores), scores, ".", color="grey", alpha=0.6, markersize=4)
    name_ticks(axes.xaxis, values)
    axes.set(xlabel=key, xlim=(-0.4, len(values) - 0.6))
    fit_axis(axes, scale)
    legend(figure, lines)
    return Plot(f"{scale.label} against {key}", f"{_INTERVALS} Grey dots are runs.", figure)


def _heat_maps(runs: list[Run], keys: list[str], scale: MetricScale) -> Iterator[Plot]:
    """All have the same range of colours, so that they can be compared."""
    scores = [score for _, score in _scores(runs)]
    limits = (0, 100) if scale.is_share else (min(scores), max(scores))
    for pair in combinations(keys, 2):
        both = [run for run in runs if all(key in run.settings for key in pair)]
        for label, own in _slices(both, [key for key in keys if key not in pair]).items():
            is_grid = all(len(_values(own, key)) > 1 for key in pair)
            if is_grid and differ(run.score for run in own):
                yield _heat_map(own, *pair, label, scale, limits)


def _slices(runs: list[Run], keys: list[str]) -> dict[str, list[Run]]:
    """Runs that agree on the keys. One that lacks a key, as other solvers do, agrees with any."""

    def own(run: Run) -> set[tuple[str, Value]]:
        return {(key, run.settings[key]) for key in keys if key in run.settings}

    fullest = [run for run in runs if not any(own(run) < own(other) for other in runs)]
    return {
        label: [run for run in runs if own(run) <= own(alike[0])]
        for label, alike in _by(fullest, keys).items()
    }


def _heat_map(
    runs: list[Run],
    row_key: str,
    column_key: str,
    where: str,
    scale: MetricScale,
    limits: tuple[float, float],
) -> Plot:
    figure, axes = new_figure()
    rows = _values(runs, row_key)
    columns = _values(runs, column_key)
    grid = np.full((len(rows), len(columns)), np.nan)
    for (row, column), own in group(
        runs, lambda run: (run.settings[row_key], run.settings[column_key])
    ).items():
        grid[rows.index(row), columns.index(column)] = unit(scale) * over_seeds(_scores(own)).mean
    low, high = limits
    colours = "viridis_r" if scale.higher_is_better is False else "viridis"
    image = axes.imshow(grid, colours, vmin=low, vmax=high, aspect="auto", origin="lower")
    figure.colorbar(image, label=axis_label(scale))
    for y, x in np.argwhere(~np.isnan(grid)):
        light = image.to_rgba(grid[y, x])[1] > 0.6
        text = scale.format(grid[y, x] / unit(scale))
        axes.text(x, y, text, ha="center", va="center", color="black" if light else "white")
    name_ticks(axes.xaxis, columns)
    name_ticks(axes.yaxis, rows)
    axes.set(xlabel=column_key, ylabel=row_key)
    title = f"heat map of {row_key} and {column_key}"
    if where:
        title += f", at {where}"
        axes.set_title(textwrap.fill(f"at {where}", 70), fontsize=9)
    return Plot(title, "The mean over seeds. A blank cell has no result.", figure)


def _learning_curves(runs: list[Run], keys: list[str], scale: MetricScale) -> Plot:
    figure, (left, right) = new_figure(2)
    # A policy gradient's loss is only a means to a gradient; its reward is what shows progress.
    rewarded = all(any("train/reward" in row for row in run.curves) for run in runs)
    objective = "train/reward" if rewarded else "train/loss"
    lines = {}
    for number, (label, own) in enumerate(_by(runs, keys).items()):
        for run in own:
            validations = f"val/{run.headline}", f"early_val/{run.headline}"
            for axes, names, factor in ((left, (objective,), 1), (right, validations, unit(scale))):
                points = [(row["step"], row[n]) for row in run.curves for n in names if n in row]
                marker = "." if axes is right or len(points) == 1 else ""
                (lines[label],) = axes.plot(
                    [step for step, _ in points],
                    [factor * value for _, value in points],
                    marker=marker,
                    linewidth=1,
                    **line_style(number),
                )
    losses = [row[objective] for run in runs for row in run.curves if objective in row]
    left.set(xlabel="step", ylabel=objective.replace("train/", "training "))
    if not rewarded and losses and min(losses) > 0:
        left.set_yscale("log")
        plain_log_labels(left.yaxis)
    right.set_xlabel("step")
    if any(f"early_val/{run.headline}" in row for run in runs for row in run.curves):
        right.set_xscale("log")
        plain_log_labels(right.xaxis)
    fit_axis(right, scale, "validation ")
    legend(figure, lines)
    return Plot("learning curves", "One line for each run; seeds share a colour.", figure)


def _against_length(runs: list[Run], keys: list[str], scale: MetricScale) -> Plot:
    figure, axes = new_figure()
    lines = {}
    for number, (label, own) in enumerate(_by(runs, keys).items()):
        lengths = sorted({length for run in own for length in run.by_length})
        estimates = [
            over_seeds((run, run.by_length[n]) for run in own if n in run.by_length)
            for n in lengths
        ]
        lines[label] = with_intervals(axes, lengths, estimates, scale, **line_style(number))
    axes.set(xlabel="test length", xscale="log")
    fit_axis(axes, scale)
    lengths = sorted({length for run in runs for length in run.by_length})
    ticks = lengths[:: -(-len(lengths) // 9)]
    axes.set_xticks(ticks, [f"{length:,}" for length in ticks])
    axes.minorticks_off()
    legend(figure, lines)
    return Plot(f"{scale.label} against test length", _INTERVALS, figure)


def _run_lengths(runs: list[Run], keys: list[str]) -> Plot:
    figure, panels = new_figure(2)
    lines = {}
    for axes, cost, least in zip(panels, ("steps", "seconds"), (1, 1e-7), strict=True):
        for number, (label, own) in enumerate(_by(runs, keys).items()):
            spent, solved = (
                np.concatenate([run.outcomes[n] for run in own]) for n in (cost, "solved")
            )
            if cost == "steps" and not spent.any():
                continue  # a solver that makes no steps
            spent = np.maximum(spent, least)
            grid = np.geomspace(spent.min(), spent.max(), 300)
            shares = (
                100 * np.searchsorted(np.sort(spent[solved > 0]), grid * (1 + 1e-9)) / len(spent)
            )
            (lines[label],) = axes.plot(grid, shares, **line_style(number))
        axes.set(xlabel=cost, ylabel="tries solved, %", xscale="log", ylim=(-3, 103))
        plain_log_labels(axes.xaxis)
    legend(figure, lines)
    caption = (
        "Tries of all seeds. Where tries ran side by side, each has its steps' share of their time."
    )
    return Plot("solved share against steps and seconds", caption, figure)


def _is_failure(name: str) -> bool:
    return name.startswith("test/failure/")


def _failure_kinds(runs: list[Run], label: str) -> Plot:
    figure, axes = new_figure()
    lengths = _values(runs, TEST_LENGTH)
    at = group(runs, lambda run: run.settings.get(TEST_LENGTH))

    def shares(name: str) -> np.ndarray:
        means = (
            over_seeds((run, run.metrics.get(name) or 0) for run in at[n]).mean for n in lengths
        )
        return 100 * np.array(list(means))

    failures = {
        name.removeprefix("test/failure/").replace("_", " "): shares(name)
        for name in filter(_is_failure, runs[0].metrics)
    }
    solved = shares(f"test/{runs[0].headline}")
    parts = {"solved": solved, "wrong attempt": 100 - solved - sum(failures.values()), **failures}
    bottom = np.zeros(len(lengths))
    bars = {}
    for name, heights in parts.items():
        bars[name] = axes.bar(range(len(lengths)), heights, bottom=bottom)
        bottom = bottom + heights
    name_ticks(axes.xaxis, ["from a file" if n is None else n for n in lengths])
    axes.set(xlabel="test length", ylabel="replies, %", ylim=(0, 100))
    legend(figure, bars)
    return Plot(
        f"replies of {label}", "Transport errors and rejected prompts are left out.", figure
    )
