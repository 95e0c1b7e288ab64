"""The plot of quality against time."""

from collections.abc import Iterator

from openlm.report.baseline import gaps
from openlm.report.drawing import Plot, axis_label, legend, new_figure, plain_log_labels, unit
from openlm.report.leading import differ
from openlm.report.runs import SECONDS, Run, group
from openlm.report.statistics import distinguishing_keys, over_seeds, question_of

# More of these buys a better answer with more time, so their values are joined by a line.
_EFFORT = (
    *("solver.time_limit", "solver.width", "task.tries", "task.max_flips"),
    *("task.starts", "task.symmetries"),
)
_MARKERS = "osD^vP"


def quality_against_time(runs: list[Run]) -> Iterator[Plot]:
    """For the baseline's instances, or else those that the most runs have solved."""
    timed = [x for x in runs if question_of(x) and x.score is not None and x.metrics.get(SECONDS)]
    with_gaps = [(x.pair.first, x.estimate.mean, x.scale) for x in gaps(timed) if x.estimate]
    if with_gaps:
        points, scale = [(run, gap) for run, gap, _ in with_gaps], with_gaps[0][2]
        quality = f"gap to {next(x.name for x in timed if x.is_baseline)}"
        label = f"{quality[:50]}{', %' * scale.is_share}"
    else:
        alike = max(group(timed, question_of).values(), key=len, default=[])
        points = [(run, run.score or 0) for run in alike]
        if not alike:
            return
        scale, quality, label = alike[0].scale, alike[0].scale.label, axis_label(alike[0].scale)
    keys = distinguishing_keys([run for run, _ in points])
    if not keys or not differ(value for _, value in points):
        return

    figure, axes = new_figure()
    series = list(dict.fromkeys(["solver", *(key for key in keys if key not in _EFFORT)]))
    lines = {}
    for number, (name, own) in enumerate(group(points, lambda x: x[0].describe(series)).items()):
        means = sorted(
            (over_seeds((x, x.metrics[SECONDS] or 0) for x, _ in same).mean, over_seeds(same).mean)
            for same in group(own, lambda point: point[0].describe(keys)).values()
        )
        (lines[name],) = axes.plot(
            [seconds for seconds, _ in means],
            [unit(scale) * value for _, value in means],
            marker=_MARKERS[number % len(_MARKERS)],
            color=f"C{number % 10}",
        )
    axes.set(xlabel="seconds for each instance", ylabel=label, xscale="log")
    axes.grid(alpha=0.25)
    plain_log_labels(axes.xaxis)
    legend(figure, lines)
    caption = "On the same instances. A line joins runs that differ only in their effort."
    yield Plot(f"{quality} against time", caption, figure)
