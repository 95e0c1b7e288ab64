"""The table that is printed and shown, and the fuller one in results.csv."""

import csv
import io
from typing import Any

from openlm.report.runs import Run, swept_keys
from openlm.runs.console import format_figure, is_share


def summary_table(runs: list[Run]) -> tuple[list[str], list[list[str]]]:
    keys = swept_keys(runs)
    names = dict.fromkeys(name for run in runs for name in run.metrics if name.startswith("test/"))
    shown = [name for name in names if is_share(name) or "median" in name or "errors" in name]
    notes = ["note"] if any(run.note for run in runs) else []
    header = ["run", "status", *keys, *(n.removeprefix("test/").replace("_", " ") for n in shown)]
    rows = [
        [
            run.name,
            run.status,
            *("" if run.settings.get(key) is None else str(run.settings[key]) for key in keys),
            *(format_figure(n, run.metrics[n]) if n in run.metrics else "" for n in shown),
            *(run.note for _ in notes),
        ]
        for run in runs
    ]
    return [*header, *notes], rows


def results_csv(runs: list[Run]) -> str:
    """One row for each run: the swept keys, the metrics, then every other setting."""
    columns = ["run", "status", *swept_keys(runs)]
    columns += [name for run in runs for name in run.metrics]
    columns += ["note", *(key for run in runs for key in run.settings)]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(columns)))
    writer.writerow({column: _as_text(column) for column in columns})
    for run in runs:
        row = {
            **run.settings,
            **run.metrics,
            "run": run.name,
            "status": run.status,
            "note": run.note,
        }
        writer.writerow({key: _as_text(value) for key, value in row.items()})
    return text.getvalue()


def _as_text(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula, unless a quote comes first."""
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula else value
