"""The one driver that runs a solver over instances, and scores it with the task's verifier."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import torch
from torch import Tensor

from openlm.core import clock, ranks, stop
from openlm.core.abilities import FastPredictions, Repair
from openlm.core.atomic import json_line
from openlm.core.batch import Batch, Context
from openlm.core.defaults import attempts_at, metrics_of
from openlm.core.errors import is_out_of_memory
from openlm.core.overrides import overridden_after
from openlm.core.result import Result
from openlm.core.scale import WHEN_SOLVED, MetricScale
from openlm.core.solver import Solver
from openlm.core.task import Task
from openlm.evaluation.sets import InstanceSet, batch_multiple
from openlm.rollout.step import DifferentLimitsError

MetricValues = dict[str, float | None]


def prediction_bytes(result: Result) -> Iterator[bytes | memoryview]:
    """The result's lines as JSON Lines, in pieces."""
    writer = result.task
    is_outdated = overridden_after(writer, "prediction_text", ["predictions"])
    if not isinstance(writer, FastPredictions) or is_outdated or result.notes:
        return map(json_line, result.lines())
    batch = result.batch
    return writer.prediction_text(batch.ids, batch.instances, result.answers, result.verdicts)


def scales(task: Task) -> dict[str, MetricScale]:
    found = {name: MetricScale.of(name, metric) for name, metric in metrics_of(task).items()}
    headline = found[task.headline]
    when_solved = replace(headline, label=f"{headline.label} when solved")
    return found if headline.is_share else found | {task.headline + WHEN_SOLVED: when_solved}


def merit(task: Task, figures: MetricValues) -> tuple[float, ...]:
    """A key by which figures rank, with the better higher.

    A cost comes after the share that was solved. The task's other metrics break ties.
    """
    return tuple(scale.merit(figures.get(name)) for name, scale in _in_order(task).items())


def in_words(task: Task, figures: MetricValues, other: MetricValues | None = None) -> str:
    """The headline or what stands in for it, or else the first figure that differs from `other`."""
    known = _in_order(task)
    name = "solved_rate" if figures[task.headline] is None else task.headline
    if other is not None:
        name = next(key for key in known if figures.get(key) != other.get(key))
    scale = known.get(name) or MetricScale.of(name)
    return f"{scale.label} {scale.format(figures.get(name))}"


def _in_order(task: Task) -> dict[str, MetricScale]:
    known = scales(task)
    first = [] if known[task.headline].is_share else ["solved_rate"]
    names = [*first, task.headline, task.headline + WHEN_SOLVED, *known]
    is_ranked = {x: x == task.headline or known[x].higher_is_better is not None for x in known}
    return {name: known[name] for name in names if is_ranked.get(name)}


def score_to_optimise(task: Task, figures: MetricValues, split: str) -> float | None:
    """For a sweeper: the headline, or the worst of all if a failure has left it open."""
    key = f"{split}/{task.headline}"
    if key not in figures or figures[key] is not None:
        return figures.get(key)
    return math.inf if scales(task)[task.headline].higher_is_better is False else -math.inf


class Evaluation:
    """Without `scored` there are no metrics. Under DDP every rank must call `compute`."""

    def __init__(
        self, context: Context, solver: Solver, device: torch.device, scored: bool = True
    ) -> None:
        self.context, self.solver, self.device = context, solver, device
        metrics = metrics_of(context.task) if scored else {}
        self.metrics = {name: metric.to(device) for name, metric in metrics.items()}
        self.instances, self.seconds = 0, 0.0

    def run(self, instances: InstanceSet, numbers: range | None = None) -> Iterator[Result]:
        """Solve a set, or some of it, in batches as large as the device has room for."""
        numbers = range(len(instances)) if numbers is None else numbers
        for run in instances.split(numbers, batch_multiple(self.device)):
            yield from self._within_memory(instances, run)

    def _within_memory(self, instances: InstanceSet, numbers: range) -> Iterator[Result]:
        result = None
        try:
            with stop.interruptible():
                result = self._solve(instances.batch(numbers, self.device))
        except DifferentLimitsError:
            pass
        except (MemoryError, RuntimeError) as error:
            if len(numbers) == 1 or not is_out_of_memory(error):
                raise
        if result is not None:
            yield self._record(result)
            return
        for half in (numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]):
            yield from self._within_memory(instances, half)

    def solve_batch(self, batch: Batch) -> Result:
        """Solve, verify and count one batch."""
        with stop.interruptible():
            return self._record(self._solve(batch))

    @torch.no_grad()
    def _solve(self, batch: Batch) -> Result:
        task = self.context.task
        batch = batch.repeat(task, attempts_at(task, batch.instances))
        started = self._clock()
        answers = self.solver.solve(self.context, batch)
        seconds, notes = self._clock() - started, self.solver.notes()
        if isinstance(task, Repair) and self.solver.uses_policy and not self.metrics:
            answers, changes = task.repaired(batch.instances, cast(Tensor, answers))
            notes = [x | y for x, y in zip(notes or [{}] * len(changes), changes, strict=True)]
        return Result(task, batch, answers, task.verify(batch.instances, answers), notes, seconds)

    def _record(self, result: Result) -> Result:
        self.update_metrics(result)
        self.solver.account(result.verdicts)
        return result

    def update_metrics(self, result: Result) -> None:
        """Count a result in the metrics."""
        self.instances += len(result.batch.ids)
        self.seconds += result.seconds
        for name, metric in self.metrics.items():
            is_headline = name == self.context.task.headline
            metric.update(result.for_headline(metric) if is_headline else result.verdicts)

    def compute(self) -> MetricValues:
        totals = torch.tensor(
            [self.instances, self.seconds], dtype=torch.float64, device=self.device
        )
        ranks.sum_over_ranks(totals)
        instances = int(totals[0])
        seconds = float(totals[1])
        figures: MetricValues = {"instances": instances}
        with warnings.catch_warnings():
            # A rank may have had no instance to update its metrics with.
            warnings.filterwarnings("ignore", "The ``compute`` method of metric")
            for name, metric in self.metrics.items():
                value = metric.compute().item()
                figures[name] = value if math.isfinite(value) else None
        if self._leaves_out_failures():
            headline = self.context.task.headline
            figures[headline + WHEN_SOLVED], figures[headline] = figures[headline], None
        for name in self.context.task.rates:
            figures[f"{name}_per_second"] = (figures.pop(name) or 0) / max(seconds, 1e-9)
        return figures | {"seconds_per_instance": seconds / instances} | self.solver.summary()

    def _leaves_out_failures(self) -> bool:
        """Then the headline would be the better for failing on the hard instances."""
        metric = self.metrics.get(self.context.task.headline)
        failures = getattr(metric, "failures", None)
        if failures is None or MetricScale.of("", metric).is_share:
            return False
        ranks.sum_over_ranks(failures := failures.clone())
        return bool(failures)

    def _clock(self) -> float:
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        return clock.now()
