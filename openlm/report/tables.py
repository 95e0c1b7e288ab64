"""The tables that are printed and shown, and the fuller ones in CSV files."""

import csv
import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from openlm.core.scale import MetricScale
from openlm.report.baseline import gaps
from openlm.report.leading import by_task, differ, has_failures, led_by_what_differs
from openlm.report.runs import SECONDS, SECONDS_TO_TARGET, SOLVED, STEPS_TO_TARGET, Run, swept_keys
from openlm.report.statistics import Estimate, distinguishing_keys, pairs, summaries


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]


def tables(runs: list[Run]) -> list[Table]:
    led = led_by_what_differs(runs)
    compared = _against_baseline(runs) or _paired(runs)
    return [table for table in (_runs(led), _over_seeds(led), compared) if table.rows]


def _is_shown(run: Run, key: str) -> bool:
    if key in (f"test/{run.headline}", STEPS_TO_TARGET, SECONDS_TO_TARGET, SECONDS):
        return True
    is_notable = run.by(key).scale.is_share or "median" in key or "errors" in key
    return key.startswith("test/") and is_notable


def _runs(runs: list[Run]) -> Table:
    """The leading figure comes first, then the others that differ, and then the rest."""
    keys = swept_keys(runs)
    scales = {key: run.by(key).scale for run in runs for key in run.metrics if _is_shown(run, key)}
    leading = {run.figure for run in runs}

    def place(key: str) -> tuple[bool, bool]:
        values = (run.metrics[key] for run in runs if key in run.metrics)
        return key not in leading, not differ(values)

    shown = {key: scales[key] for key in sorted(scales, key=place)}
    notes = ["note"] if any(run.note for run in runs) else []
    own = ["run", "status", *notes]
    header = ["run", "status", *keys, *(scale.label for scale in shown.values()), *notes]
    rows = [
        [
            run.name,
            run.status,
            *_cells(run, keys),
            *(
                scale.format(run.metrics[n]) if n in run.metrics else ""
                for n, scale in shown.items()
            ),
            *(run.note for _ in notes),
        ]
        for run in runs
    ]
    header[2 : 2 + len(keys)] = [f"{key} (label)" if key in own else key for key in keys]
    return Table("Runs", header, rows)


def _cells(run: Run, keys: list[str]) -> list[str]:
    return ["" if run.settings.get(key) is None else str(run.settings[key]) for key in keys]


def _interval(scale: MetricScale, estimate: Estimate | None) -> str:
    return (
        "n/a"
        if estimate is None or estimate.margin is None
        else " to ".join(map(scale.format, estimate.interval))
    )


def _over_seeds(runs: list[Run]) -> Table:
    keys = distinguishing_keys(runs)
    found = list(summaries(runs))
    rows = [
        [
            *_cells(run, keys),
            run.scale.label,
            str(one.count),
            run.scale.format(one.mean),
            _interval(run.scale, one),
        ]
        for run, one in found
    ]
    seeded = any(estimate.count > 1 for _, estimate in found)
    return Table(
        "Over seeds", [*keys, "metric", "seeds", "mean", "95% interval"], rows if seeded else []
    )


def _against_baseline(runs: list[Run]) -> Table | None:
    if not (found := list(gaps(runs))):
        return None
    baseline, seconds = found[0].pair.second, MetricScale("seconds")

    def shown(scale: MetricScale, *values: float) -> str:
        return " to ".join(f"{x:+.2%}" if scale.is_share else f"{x:+.4g}" for x in values)

    header = ["run", "solver", baseline.scale.label, "gap", "95% interval", "seconds per instance"]
    rows = [
        [
            (run := gap.pair.first).name,
            str(run.settings.get("solver", "")),
            run.scale.format(run.score),
            shown(gap.scale, gap.estimate.mean) if gap.estimate else "n/a",
            shown(gap.scale, *gap.estimate.interval)
            if gap.estimate and gap.estimate.margin is not None
            else "n/a",
            seconds.format(run.metrics.get(SECONDS)),
            f"{gap.pair.wins:,}",
            f"{gap.pair.losses:,}",
            f"{gap.pair.p_value:.2g}",
        ]
        for gap in sorted(found, key=lambda x: x.estimate.mean if x.estimate else math.inf)
    ]
    count = len(baseline.outcomes["headline"])
    title = f"Against {baseline.name}, on its {count:,} instances. A gap above 0 is worse"
    return Table(title, [*header, "better", "worse", "sign test p"], rows)


def _paired(runs: list[Run]) -> Table:
    header = [
        "first",
        "second",
        "metric",
        "instances",
        "first - second",
        "95% interval",
        "first better",
        "second better",
        "sign test p",
    ]
    rows = [
        [
            pair.first.name,
            pair.second.name,
            pair.first.scale.label,
            f"{pair.instances:,}",
            pair.first.scale.format(pair.difference and pair.difference.mean),
            _interval(pair.first.scale, pair.difference),
            f"{pair.wins:,}",
            f"{pair.losses:,}",
            f"{pair.p_value:.2g}",
        ]
        for pair in pairs(runs)
    ]
    return Table("Paired on the same instances", header, rows)


def results_csv(runs: list[Run]) -> str:
    """One row for each run: the swept keys, the metrics, then every other setting.

    A user's label keeps its name. A column of ours that would share it starts with "report/".
    """
    labels = dict.fromkeys(key for run in runs for key in run.settings)

    def ours(name: str) -> str:
        return ours(f"report/{name}") if name in labels else name

    rows = []
    gap_of = {x.pair.first.name: x.estimate.mean for x in gaps(runs) if x.estimate}
    for run in runs:
        facts = {"run": run.name, "status": run.status, **run.metrics, "note": run.note}
        facts |= {"gap": gap_of.get(run.name)} if gap_of else {}
        rows.append({ours(name): value for name, value in facts.items()} | run.settings)
    figures = [ours(name) for run in runs for name in ["gap"] * bool(gap_of) + list(run.metrics)]
    return _csv(
        [ours("run"), ours("status"), *swept_keys(runs), *figures, ours("note"), *labels], rows
    )


def summary_csv(runs: list[Run]) -> str:
    """One row for each combination of the swept keys, with its headline figure over seeds."""
    keys = distinguishing_keys(runs)
    rows = []
    own = [f"headline/{name}" for name in ("name", "seeds", "mean", "low", "high")]
    failing = {task for task, own in by_task(runs).items() if has_failures(own)}
    ranked = [run.by(SOLVED) if run.settings.get("task") in failing else run for run in runs]
    for run, estimate in summaries(ranked):
        interval = ("", "") if estimate.margin is None else estimate.interval
        figures = dict(
            zip(
                own,
                (run.figure.partition("/")[2], estimate.count, estimate.mean, *interval),
                strict=True,
            )
        )
        rows.append({key: run.settings.get(key) for key in keys} | figures)
    return _csv([*keys, *own], rows)


def _csv(columns: list[str], rows: Sequence[Mapping[str, object]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(columns)))
    header: Mapping[str, object] = {column: column for column in columns}
    for row in [header, *rows]:
        writer.writerow({key: _as_text(value) for key, value in row.items()})
    return text.getvalue()


def _as_text(value: object) -> object:
    """A spreadsheet would run text that starts like a formula, unless a quote comes first."""
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula else value
