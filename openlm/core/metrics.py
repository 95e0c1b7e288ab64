"""The torchmetrics classes that tasks build their metrics from."""

import warnings
from operator import itemgetter
from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric

from openlm.core.scale import MetricScale
from openlm.core.trees import map_tensors
from openlm.core.verdicts import Verdicts

_WORST = 1e300  # a finite cost, so that a solved try always comes before an unsolved one


class Mean(Metric):
    """The mean of a value over the rows that count. NaN when none does.

    Reports, sweepers and best.ckpt go by `label`, `bounds` and `higher_is_better`. A headline that
    is no share counts only each instance's best try, unless `counts_every_try` is true.
    """

    full_state_update = False
    label: str | None = None  # None: its name
    bounds: tuple[float | None, float | None] | None = None  # (0, 1) is shown in percent
    higher_is_better: bool | None = True
    counts_every_try: bool = False
    total: Tensor
    rows: Tensor
    failures: Tensor  # the rows that were left out, and are not solved

    def __init__(self, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.add_state("total", torch.zeros((), dtype=torch.float64), dist_reduce_fx="sum")
        self.add_state("rows", torch.zeros((), dtype=torch.int64), dist_reduce_fx="sum")
        self.add_state("failures", torch.zeros((), dtype=torch.int64), dist_reduce_fx="sum")

    def measure(self, verdicts: Any) -> Tensor | tuple[Tensor, Tensor]:
        """Each row's value in `verdicts`, and optionally whether (or how often) the row counts."""
        raise NotImplementedError

    def weighted(self, verdicts: Verdicts) -> tuple[Tensor, Tensor]:
        """For each row of `verdicts`: its value times its count, and its count."""
        measured = self.measure(verdicts)
        if isinstance(measured, Tensor):
            measured = measured, torch.ones_like(measured, dtype=torch.bool)
        values, counts = measured
        return torch.where(counts > 0, values.double() * counts, 0), counts

    def update(self, verdicts: Verdicts) -> None:
        """Add a batch's `verdicts` to the running mean."""
        totals, counts = self.weighted(verdicts)
        self.total += totals.sum()
        self.rows += counts.sum()
        if counts.shape == verdicts.solved.shape:
            self.failures += ((counts == 0) & ~verdicts.solved).sum()

    def compute(self) -> Tensor:
        return self.total / self.rows


class Share(Mean):
    bounds = (0, 1)


class Count(Mean):
    """The sum of a whole number over the rows that count."""

    bounds = (0, None)
    higher_is_better = None

    def compute(self) -> Tensor:
        return self.total.long()


class SolvedRate(Share):
    def measure(self, verdicts: Verdicts) -> Tensor:
        return verdicts.solved


def is_cost_of_a_try(name: str, metric: Metric, verdicts: Verdicts) -> bool:
    """A metric that takes the tries of an instance together, or is no `Mean`, is left to itself."""
    if not isinstance(metric, Mean) or metric.counts_every_try or metric.higher_is_better is None:
        return False
    is_by_row = metric.weighted(verdicts)[0].shape == verdicts.solved.shape
    return is_by_row and not MetricScale.of(name, metric).is_share


def best_attempts(metric: Metric, verdicts: Verdicts, attempts: int) -> Tensor:
    """int64 [instances]: each one's first best try by the metric, among the solved if any are."""
    values = _by_row(metric, verdicts)
    costs = values if metric.higher_is_better is False else -values
    costs = costs.nan_to_num(_WORST, _WORST).view(-1, attempts)
    solved = verdicts.solved.view(-1, attempts)
    return costs.masked_fill(solved.any(1, keepdim=True) & ~solved, torch.inf).argmin(1)


def _by_row(metric: Metric, verdicts: Verdicts) -> Tensor:
    """float64 [rows]: the metric of each row alone. NaN for a row that does not count."""
    rows = len(verdicts.solved)
    if isinstance(metric, Mean):
        totals, counts = metric.weighted(verdicts)
        if totals.shape == (rows,):
            return totals / counts
    metric.to(verdicts.solved.device)
    try:
        alone = [map_tensors(itemgetter(slice(row, row + 1)), verdicts) for row in range(rows)]
        return torch.stack([metric(one).reshape(()) for one in alone]).double()
    except (IndexError, RuntimeError):
        say = "The headline metric cannot score a single try, so predictions show the first solved"
        warnings.warn(say, stacklevel=1)
        return torch.zeros(rows, dtype=torch.float64, device=verdicts.solved.device)
