"""Where figures go as training makes them: always a CSV file, and W&B if asked."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from lightning.pytorch.loggers import Logger, WandbLogger
from lightning.pytorch.utilities import rank_zero_only

from openlm.core.atomic import write_text
from openlm.runs.folder import read_curves

if TYPE_CHECKING:
    from wandb import Run


def loggers(curves_file: Path, resumed_at: int, tracked: "Run | None") -> list[Logger]:
    own: list[Logger] = [CurveLogger(curves_file, resumed_at)]
    return own if tracked is None else [*own, WandbLogger(experiment=tracked)]


class CurveLogger(Logger):
    """One CSV row for each call, on disk at once.

    Lightning's CSVLogger would delete a resumed run's curves. This one keeps them up to
    `resumed_at`, and drops the later rows, whose steps are about to be run again.
    """

    name, version = "curves", 0

    def __init__(self, path: Path, resumed_at: int = 0) -> None:
        super().__init__()
        self.path = path
        self._rows = [row for row in read_curves(path) if 0 < row["step"] <= resumed_at]
        self._columns: list[str] = []

    def log_hyperparams(self, *args: object, **kwargs: object) -> None:
        """The run folder has the whole configuration already."""

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        row = {"step": step or 0, **metrics}
        self._rows.append(row)
        if row.keys() <= set(self._columns):
            with self.path.open("a", newline="", encoding="utf-8") as file:
                csv.DictWriter(file, self._columns).writerow(row)
            return
        self._columns = list(dict.fromkeys(key for row in self._rows for key in row))
        text = io.StringIO()
        writer = csv.DictWriter(text, self._columns)
        writer.writeheader()
        writer.writerows(self._rows)
        write_text(self.path, text.getvalue())
