"""Scoring a solver, batch by batch, with the task's verifier and metrics."""

import math
import time
from dataclasses import replace
from typing import Any

import torch
from torchmetrics import SumMetric

from openlm.core.solver import Batch, Context, Solver
from openlm.core.task import Verdicts

Figures = dict[str, float | None]


class Evaluation:
    """Under DDP every rank must call `compute`, which joins their shares."""

    def __init__(self, context: Context, solver: Solver, device: torch.device) -> None:
        self.context, self.solver, self.device = context, solver, device
        self.metrics = {name: metric.to(device) for name, metric in context.task.metrics().items()}
        self.totals = SumMetric().set_dtype(torch.float64).to(device)
        self.instances, self.seconds = 0, 0.0

    @torch.no_grad()
    def add(self, batch: Batch) -> tuple[Any, Any, Verdicts]:
        """Solve and score a batch: its instances, a row for each try, the answers and verdicts."""
        task = self.context.task
        if not self.instances and (brief := task.for_warm_up()) is not None:
            self.solver.solve(replace(self.context, task=brief), batch)
        batch = batch.repeat(task, task.attempts())
        started = self._clock()
        answers = self.solver.solve(self.context, batch)
        self.seconds += self._clock() - started
        self.instances += len(batch.ids)
        verdicts = task.verify(batch.instances, answers)
        for metric in self.metrics.values():
            metric.update(verdicts)
        self.solver.account(verdicts)
        return batch.instances, answers, verdicts

    def compute(self) -> Figures:
        instances, seconds = int(self._over_ranks(self.instances)), self._over_ranks(self.seconds)
        figures: Figures = {"instances": instances}
        for name, metric in self.metrics.items():
            value = metric.compute().item()
            figures[name] = None if math.isnan(value) else value
        for name in self.context.task.rates:
            figures[f"{name}_per_second"] = (figures.pop(name) or 0) / seconds
        return figures | {"seconds_per_instance": seconds / instances} | self.solver.summary()

    def _over_ranks(self, value: float) -> float:
        self.totals.reset()
        self.totals.update(torch.tensor(value, dtype=torch.float64, device=self.device))
        return float(self.totals.compute())

    def _clock(self) -> float:
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        return time.perf_counter()
