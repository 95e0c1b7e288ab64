"""Metrics of a local search."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from openlm.core.metrics import Count

if TYPE_CHECKING:
    from openlm.tasks.sat.task import Verdicts


class MedianFlips(Metric):
    """The median over formulas of the median over tries. An unsolved try counts as the limit."""

    full_state_update = False
    higher_is_better = False
    medians: list[Tensor]

    def __init__(self, tries: int, max_flips: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.tries, self.max_flips = tries, max_flips
        self.add_state("medians", [], dist_reduce_fx="cat")
        self.set_dtype(torch.float64)  # a rank with no formula sends an empty tensor of this type

    def update(self, verdicts: "Verdicts") -> None:
        flips = verdicts.flips.masked_fill(~verdicts.solved, self.max_flips)
        self.medians.append(flips.view(-1, self.tries).double().quantile(0.5, dim=1))

    def compute(self) -> Tensor:
        return dim_zero_cat(self.medians).quantile(0.5)


class Flips(Count):
    def measure(self, verdicts: "Verdicts") -> tuple[Tensor, Tensor]:
        return verdicts.flips, torch.ones_like(verdicts.solved)
