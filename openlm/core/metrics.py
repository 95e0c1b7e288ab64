"""The torchmetrics classes that tasks build their metrics from."""

from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric


class Mean(Metric):
    """The mean of a value over the rows that count. NaN when none does."""

    full_state_update = False
    higher_is_better: bool | None = True
    total: Tensor
    rows: Tensor

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.add_state("total", torch.zeros((), dtype=torch.float64), dist_reduce_fx="sum")
        self.add_state("rows", torch.zeros((), dtype=torch.int64), dist_reduce_fx="sum")

    def measure(self, verdicts: Any) -> tuple[Tensor, Tensor]:
        """Each row's value, and whether the row counts."""
        raise NotImplementedError

    def update(self, verdicts: Any) -> None:
        values, counts = self.measure(verdicts)
        self.total += (values.double() * counts).sum()
        self.rows += counts.sum()

    def compute(self) -> Tensor:
        return self.total / self.rows


class Count(Mean):
    """The sum of a whole number over the rows that count."""

    higher_is_better = None

    def compute(self) -> Tensor:
        return self.total.long()


class SolvedRate(Mean):
    def measure(self, verdicts: Any) -> tuple[Tensor, Tensor]:
        return verdicts.solved, torch.ones_like(verdicts.solved)
