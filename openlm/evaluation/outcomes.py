"""outcomes.npz: what a report needs of each instance, to pair solvers and plot run lengths."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from openlm.core.atomic import replacing
from openlm.core.result import Result

if TYPE_CHECKING:
    from torchmetrics import Metric


class Outcomes:
    """`headline` and `solved_share` have a value for each instance, and the rest for each try."""

    def __init__(self, headline: "Metric") -> None:
        self.headline = headline  # the metric
        self._columns: dict[str, list[NDArray[np.generic]]] = defaultdict(list)

    def add(self, result: Result) -> None:
        count = len(result.batch.ids)
        verdicts = result.verdicts
        if (weighted := getattr(self.headline, "weighted", None)) is not None:
            totals, counts = weighted(result.for_headline(self.headline))
            if len(totals) % count == 0:
                self._keep(
                    "headline", totals.view(count, -1).sum(1) / counts.reshape(count, -1).sum(1)
                )
                self._keep("solved_share", verdicts.solved.view(count, -1).double().mean(1))
        if (steps := getattr(verdicts, "steps", None)) is not None:
            # Tries run side by side, so each is given its share of the batch's time.
            shares = (steps + 1).double() / (steps + 1).sum()
            seconds = getattr(result.answers, "seconds", None)
            self._keep("solved", verdicts.solved)
            self._keep("steps", steps)
            self._keep("seconds", result.seconds * shares if seconds is None else seconds)

    def _keep(self, name: str, values: Tensor) -> None:
        self._columns[name].append(values.cpu().numpy())

    def write(self, path: Path) -> None:
        columns = {name: np.concatenate(parts) for name, parts in self._columns.items()}
        with replacing(path) as file:
            np.savez_compressed(file, **columns)  # type: ignore[arg-type]
