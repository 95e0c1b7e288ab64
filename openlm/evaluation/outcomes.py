"""outcomes.npz: what a report needs of each instance, to pair solvers and plot run lengths."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from openlm.evaluation.driver import Result
from openlm.files.atomic import replacing


class Outcomes:
    """`headline` has a value for each instance, and the other arrays one for each try."""

    def __init__(self, headline: Any) -> None:
        self.headline = headline  # the metric
        self._columns: dict[str, list[Any]] = defaultdict(list)

    def add(self, solved: Result) -> None:
        count = len(solved.batch.ids)
        verdicts = solved.verdicts
        if hasattr(self.headline, "weighted"):
            totals, counts = self.headline.weighted(verdicts)
            if len(totals) % count == 0:
                self._keep(
                    "headline", totals.view(count, -1).sum(1) / counts.reshape(count, -1).sum(1)
                )
        if (steps := getattr(verdicts, "steps", None)) is not None:
            # Tries run side by side, so each is given its share of the batch's time.
            shares = (steps + 1).double() / (steps + 1).sum()
            seconds = getattr(solved.answers, "seconds", None)
            self._keep("solved", verdicts.solved)
            self._keep("steps", steps)
            self._keep("seconds", solved.seconds * shares if seconds is None else seconds)

    def _keep(self, name: str, values: Any) -> None:
        self._columns[name].append(values.cpu().numpy())

    def write(self, path: Path) -> None:
        columns: Any = {name: np.concatenate(parts) for name, parts in self._columns.items()}
        with replacing(path) as file:
            np.savez_compressed(file, **columns)
