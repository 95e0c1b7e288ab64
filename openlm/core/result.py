"""What came of solving one batch."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from openlm.core.batch import Batch
from openlm.core.problem import Line
from openlm.core.task import Task


@dataclass(frozen=True)
class Result:
    """The batch, the answers and the verdicts all have a row for each try."""

    task: Task
    batch: Batch
    answers: Any  # in the task's own form
    verdicts: Any  # the task's own subclass of `Verdicts`
    notes: list[Line] | None  # the solver's, for each instance
    seconds: float  # that the solver took

    def lines(self) -> Iterator[Line]:
        """The lines of predictions.jsonl."""
        lines = self.task.predictions(self.batch.instances, self.answers, self.verdicts)
        notes = self.notes or [{}] * len(self.batch.ids)
        for name, line, note in zip(self.batch.ids, lines, notes, strict=True):
            yield {"id": name, **line, **note}
