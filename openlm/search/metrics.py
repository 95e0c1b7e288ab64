"""Metrics of a local search."""

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from openlm.core.metrics import Count, Mean
from openlm.search.tries import Verdicts


class MedianFlips(Metric):
    """The median over problems of the median over tries. An unsolved try counts as its limit."""

    full_state_update = False
    higher_is_better = False
    bounds = (0, None)
    medians: list[Tensor]

    def __init__(self, tries: int) -> None:
        super().__init__()
        self.tries = tries
        self.add_state("medians", [], dist_reduce_fx="cat")
        self.set_dtype(torch.float64)  # a rank with no problem sends an empty tensor of this type

    def update(self, verdicts: Verdicts) -> None:
        flips = torch.where(verdicts.solved, verdicts.steps, verdicts.limits)
        self.medians.append(flips.view(-1, self.tries).double().quantile(0.5, dim=1))

    def compute(self) -> Tensor:
        return dim_zero_cat(self.medians).quantile(0.5)


class Flips(Count):
    def measure(self, verdicts: Verdicts) -> Tensor:
        return verdicts.steps


class MeanUnsatisfied(Mean):
    """Over tries: the constraints that its best assignment violates."""

    higher_is_better = False
    bounds = (0, None)
    counts_every_try = True

    def measure(self, verdicts: Verdicts) -> Tensor:
        return verdicts.violated
