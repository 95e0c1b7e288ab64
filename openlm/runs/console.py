"""The terminal: results on stdout; progress and notices on stderr."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn
from rich.table import Table
from rich.text import Text

from openlm.core.scale import MetricScale


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """The reader, such as `head`, has had enough. That is no reason for a run to fail."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


notices = _Console(stderr=True, markup=False, highlight=False, emoji=False)


class NoticeHandler(logging.Handler):
    """Prints above a progress bar. It takes Hydra's `stream` setting, and has no use for it."""

    def __init__(self, stream: object = None) -> None:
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


def print_figures(figures: Mapping[str, object], scales: Mapping[str, MetricScale]) -> None:
    rows = []
    for key, value in figures.items():
        if key.startswith("test/"):
            name = key.removeprefix("test/")
            scale = scales.get(name) or MetricScale.of(name)
            rows.append((scale.label, scale.format(value)))
    print_table(("test", "result"), rows)


@contextmanager
def showing_notices() -> Iterator[None]:
    """For the commands that do not go through Hydra, which sets its own handlers."""
    logger = logging.getLogger("openlm")
    handler = NoticeHandler()
    before = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(before[0])
        logger.propagate = before[1]
