"""The terminal: results on stdout; progress and notices on stderr."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn
from rich.table import Table
from rich.text import Text

_SHARES = ("accuracy", "_rate", "failure/")


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """The reader, such as `head`, has had enough. That is no reason for a run to fail."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


notices = _Console(stderr=True, markup=False, highlight=False, emoji=False)


class NoticeHandler(logging.Handler):
    """Prints above a progress bar. It takes Hydra's `stream` setting, and has no use for it."""

    def __init__(self, stream: Any = None) -> None:
        super().__init__()

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno == logging.WARNING else ""
        notices.print(prefix + record.getMessage(), soft_wrap=True)


def progress_bar(enabled: bool = True) -> Progress:
    return Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[note]}"),
        console=notices,
        redirect_stdout=False,
        disable=not enabled,
    )


def is_share(name: str) -> bool:
    return any(mark in name for mark in _SHARES)


def format_figure(name: str, value: Any) -> str:
    if value is None:
        return "n/a"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    if is_share(name):
        text = f"{value:.1%}"
        rounds_to_an_end = text in ("0.0%", "100.0%") and value not in (0, 1)
        return f"{100 * value:.6g}%" if rounds_to_an_end else text
    return f"{value:,.0f}" if abs(value) >= 100 or value == int(value) else f"{value:.3g}"


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], title: str | None = None
) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for number, name in enumerate(header):
        table.add_column(Text(name), justify="right" if number else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    if title:
        print_line(f"\n{title}")
    _results().print(table)


def print_line(text: str) -> None:
    _results().print(text, soft_wrap=True)


def _results() -> Console:
    results = _Console(highlight=False, markup=False, emoji=False)
    if not results.is_terminal:
        results.width = 10_000  # a pipe has no edge to wrap at
    return results


def print_figures(figures: Mapping[str, Any]) -> None:
    rows = (
        (key.removeprefix("test/").replace("_", " "), format_figure(key, value))
        for key, value in figures.items()
        if key.startswith("test/")
    )
    print_table(("test", "result"), rows)
