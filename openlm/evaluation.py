"""Scoring a solver, batch by batch, with the task's verifier and metrics."""

import math
import time
from typing import Any

import torch
from torchmetrics import SumMetric

from openlm.tasks import Verdicts
from openlm.tasks.solver import Batch, Context, Solver

Figures = dict[str, float | None]


class Evaluation:
    """Under DDP every rank must call `compute`, which joins their shares."""

    def __init__(self, context: Context, solver: Solver, device: torch.device) -> None:
        self.context, self.solver, self.device = context, solver, device
        self.metrics = {name: metric.to(device) for name, metric in context.task.metrics().items()}
        self.totals = SumMetric().set_dtype(torch.float64).to(device)
        self.instances, self.seconds = 0, 0.0

    @torch.no_grad()
    def add(self, batch: Batch) -> tuple[Any, Verdicts]:
        if not self.instances:
            self.solver.warm_up(self.context, batch)
        started = self._clock()
        answers = self.solver.solve(self.context, batch)
        self.seconds += self._clock() - started
        self.instances += len(batch.ids)
        verdicts = self.context.task.verify(batch.instances, answers)
        for metric in self.metrics.values():
            metric.update(verdicts)
        self.solver.account(verdicts)
        return answers, verdicts

    def compute(self) -> Figures:
        instances, seconds = int(self._over_ranks(self.instances)), self._over_ranks(self.seconds)
        figures: Figures = {"instances": instances}
        for name, metric in self.metrics.items():
            value = metric.compute().item()
            figures[name] = None if math.isnan(value) else value
        figures |= self.solver.summary()
        figures["seconds_per_instance"] = seconds / instances
        return figures

    def _over_ranks(self, value: float) -> float:
        self.totals.reset()
        self.totals.update(torch.tensor(value, dtype=torch.float64, device=self.device))
        return float(self.totals.compute())

    def _clock(self) -> float:
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        return time.perf_counter()
