"""What the report's plots share: figures, axes that follow a metric's scale, and legends."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.container import ErrorbarContainer
from matplotlib.figure import Figure
from matplotlib.ticker import Locator, LogLocator, MaxNLocator, NullFormatter
from numpy.typing import ArrayLike

from openlm.core.scale import MetricScale
from openlm.report.statistics import Estimate

_MOST_IN_LEGEND = 24
_STYLES = ("-", "--", ":", "-.")


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    figure: Figure


def new_figure(columns: int = 1) -> tuple[Figure, Any]:
    figure = Figure(figsize=(6.4 if columns == 1 else 10, 3.8), layout="constrained")
    return figure, figure.subplots(1, columns)


def unit(scale: MetricScale) -> int:
    return 100 if scale.is_share else 1


def axis_label(scale: MetricScale) -> str:
    label = f"{scale.label}, %" if scale.is_share else scale.label
    return f"{label} (lower is better)" if scale.higher_is_better is False else label


def fit_axis(axes: Axes, scale: MetricScale, prefix: str = "") -> None:
    """Call it once all is drawn. A metric with both bounds is shown whole."""
    axes.set_ylabel(prefix + axis_label(scale))
    if scale.low is not None and scale.high is not None and scale.low < scale.high:
        margin = 0.03 * (scale.high - scale.low)
        axes.set_ylim(unit(scale) * (scale.low - margin), unit(scale) * (scale.high + margin))


def plain_log_labels(axis: Axis) -> None:
    """Call it once all is drawn. The default labels are mathtext, which the page turns off."""
    low, high = axis.get_view_interval()
    if high < 10 * low:
        ticks: Locator = MaxNLocator(4)
    else:
        ticks = LogLocator(subs=(1, 3) if high < 300 * low else (1,), numticks=7)
    axis.set(major_locator=ticks, major_formatter="{x:g}", minor_formatter=NullFormatter())


def name_ticks(axis: Axis, values: Sequence[object]) -> None:
    names = [f"{value:.3g}" if isinstance(value, float) else str(value) for value in values]
    crowded = isinstance(axis, XAxis) and sum(map(len, names)) > 50
    short = [name if len(name) <= 32 else f"...{name[-29:]}" for name in names]
    if crowded:
        axis.set_ticks(range(len(values)), short, rotation=30, ha="right")
    else:
        axis.set_ticks(range(len(values)), short)


def with_intervals(
    axes: Axes, x: ArrayLike, estimates: list[Estimate], scale: MetricScale, **style: Any
) -> ErrorbarContainer:
    means = [unit(scale) * one.mean for one in estimates]
    margins = [
        unit(scale) * one.margin if one.margin is not None else float("nan") for one in estimates
    ]
    return axes.errorbar(x, means, margins, marker="o", capsize=4, **style)


def line_style(number: int) -> dict[str, str]:
    return {"color": f"C{number % 10}", "linestyle": _STYLES[number // 10 % len(_STYLES)]}


def legend(figure: Figure, lines: Mapping[str, Any]) -> None:
    if any(lines) and len(lines) <= _MOST_IN_LEGEND:
        columns = max(1, int(figure.get_figwidth() * 15) // (max(map(len, lines)) + 8))
        figure.set_figheight(figure.get_figheight() + 0.19 * -(-len(lines) // columns))
        place: dict[str, Any] = {"loc": "outside lower center", "ncols": columns}
        figure.legend(
            lines.values(),
            [name or "the others" for name in lines],
            fontsize=8,
            frameon=False,
            **place,
        )
