"""What came of solving one batch."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

import torch

from openlm.core.batch import Batch
from openlm.core.problem import Line
from openlm.core.task import Task
from openlm.core.trees import map_tensors
from openlm.core.verdicts import Verdicts

if TYPE_CHECKING:
    from torchmetrics import Metric


@dataclass(frozen=True)
class Result:
    """The batch, the answers and the verdicts all have a row for each try."""

    task: Task
    batch: Batch
    answers: Any  # in the task's own form
    verdicts: Any  # the task's own subclass of `Verdicts`
    notes: list[Line] | None  # the solver's, for each instance
    seconds: float  # that the solver took

    def for_headline(self, metric: "Metric") -> Verdicts:
        """Where the `metric` is a cost of each try, only the verdicts on each instance's best."""
        from openlm.core.metrics import best_attempts, is_cost_of_a_try  # it is slow to import

        rows, tries = len(self.verdicts.solved), self.batch.tries
        if tries == 1 or not is_cost_of_a_try(self.task.headline, metric, self.verdicts):
            return cast(Verdicts, self.verdicts)
        best = best_attempts(metric, self.verdicts, tries)
        best += torch.arange(0, rows, tries, device=best.device)
        return cast(
            Verdicts, map_tensors(lambda x: x[best] if x.shape[:1] == (rows,) else x, self.verdicts)
        )

    def lines(self) -> Iterator[Line]:
        """The lines of predictions.jsonl."""
        lines = self.task.predictions(self.batch.instances, self.answers, self.verdicts)
        notes = self.notes or [{}] * len(self.batch.ids)
        for name, line, note in zip(self.batch.ids, lines, notes, strict=True):
            yield {"id": name, **line, **note}
