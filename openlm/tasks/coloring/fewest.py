"""Colouring one graph within a budget: with the colours allowed, or with as few as are found."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import cast

import numpy as np
import torch

from openlm.core import clock
from openlm.core.abilities import Record
from openlm.core.anytime import Printout, Runner, plain_printout
from openlm.core.batch import Batch
from openlm.core.budget import Budget
from openlm.core.noise import Noise
from openlm.core.problem import Line, with_fields
from openlm.core.result import Result
from openlm.core.solver import Solver
from openlm.core.task import Task
from openlm.files.edges import EdgeList
from openlm.search.problems import Answers, NogoodBatch
from openlm.search.race import Race, problems_of, step_limit
from openlm.search.tries import best_tries
from openlm.tasks.coloring.bounds import clique_size_from
from openlm.tasks.coloring.instance import FEW_NOGOODS, Instance, most_nogoods
from openlm.tasks.coloring.solvers import DSATUR, TabuCol
from openlm.tasks.graphs import adjacency

log = logging.getLogger(__name__)

_QUICK_STEPS = 30  # for each vertex, in the short searches that come first
_GROWTH = 1.2  # of the number of colours, from one of those to the next
_MOST_EDGES_FOR_QUICK = 100_000
# Indexing nogoods may take about a quarter of the time, and any limit allows for a gigabyte.
_NOGOODS_PER_SECOND, _NOGOODS_IN_ANY_TIME = 2**19, 2**23


class FewestColors(Race[Task]):
    """A greedy colouring is only the answer to beat: no search starts from it, or sees it."""

    default_seconds = 10

    def improve(
        self, task: Task, record: Record, budget: Budget, runner: Runner
    ) -> Iterator[Result]:
        allowed = _allowed_colors(task)
        graph = record.data.graph if isinstance(record.data, Instance) else record.data
        if allowed is None:
            yield from _Descent(task, record.id, graph, budget, runner).fewer_and_fewer()
            return
        instance = Instance(graph, min(allowed, max(1, graph.vertices)))
        if instance.nogoods > FEW_NOGOODS and not isinstance(record.data, Instance):
            for result in _Descent(task, record.id, graph, budget, runner).greedy_results():
                if _colors_in(result) <= allowed:
                    yield result
                    return
            if not _needs_nogoods(runner.solver):
                record = replace(record, data=replace(instance, is_encoded=False))
        yield from super().improve(task, record, budget, runner)

    def for_tuning(self, task: Task, record: Record, budget: Budget, runner: Runner) -> Record:
        """A graph is to be coloured with as few colours as the present policy soon finds."""
        if _allowed_colors(task) is not None:
            return record
        *_, best = self.improve(task, record, budget, runner)
        colors = max(1, _colors_in(best))
        log.info("%s is to be coloured with %d colours", record.id, colors)
        return replace(record, data=Instance(record.data, colors))

    def for_generating(self, task: Task) -> Task:
        return with_fields(task, colors=_allowed_colors(task) or 1)  # only the graphs are kept

    def figures(self, lines: Sequence[Line]) -> dict[str, float | None]:
        used = [_colors_used(line) for line in lines if line["status"] == "solved"]
        return {"mean_colors": fmean(used) if used else None}

    def printout(self, name: str | int, result: Result | None, solver: Solver) -> Printout:
        plain = plain_printout(name, result)
        line = cast(Line, plain.answer)
        if result is None:
            remark = "not coloured; no search began"
        elif line["status"] == "solved":
            remark = f"coloured with {_colors_used(line)} colours"
            if "found_by" in line:
                remark += ", by the greedy rule that runs before any search"
        else:
            left = f"{line['conflicts']} conflicts are left"
            remark = f"not coloured; {left} with {_allowed_colors(result.task)} colours"
        return replace(plain, remarks=f"{name}: {remark}")


class _Descent:
    def __init__(
        self, task: Task, name: str | int, graph: EdgeList, budget: Budget, runner: Runner
    ) -> None:
        self.task, self.name, self.graph = task, name, graph
        self.budget, self.runner = budget, runner
        self.starts, self.neighbours, _ = adjacency(graph)

    def fewer_and_fewer(self) -> Iterator[Result]:
        """Short searches go up from a lower bound, and then long ones down from the best."""
        for best in self.greedy_results():
            yield best
        lower_bound = clique_size_from(self.starts, self.neighbours)
        colors = lower_bound
        quick = min(step_limit(self.budget), 1000 + _QUICK_STEPS * self.graph.vertices)
        while colors <= _colors_in(best) and len(self.graph.ends) <= _MOST_EDGES_FOR_QUICK:
            if self.budget.is_spent or not self._can_search(colors):
                break
            if (result := self._search(colors, quick)).verdicts.solved.any():
                best = result
                yield best
                break
            colors = max(colors + 1, min(_colors_in(best), math.ceil(_GROWTH * colors)))
        while (colors := _colors_in(best) - 1) >= lower_bound and not self.budget.is_spent:
            if not self._can_search(colors):
                log.warning(
                    "%s: a search with %d colours needs %s nogoods, which is too many for this "
                    "time limit or memory. --solver tabucol needs none",
                    self.name,
                    colors,
                    f"{colors * len(self.graph.ends):,}",
                )
                return
            best = self._search(colors, step_limit(self.budget))
            if not best.verdicts.solved.any():
                return
            yield best

    def greedy_results(self) -> Iterator[Result]:
        with clock.untimed():  # Numba is slow to import
            from openlm.tasks.coloring.greedy import greedy_colourings

        for colors in greedy_colourings(self.graph, self.starts, self.neighbours):
            count = int(colors.max(initial=0)) + 1
            task = with_fields(self.task, colors=count, tries=1)
            problems = self._problems(task, Instance(self.graph, count, is_encoded=False))
            answers = Answers(torch.from_numpy(colors[None]), torch.zeros(1, dtype=torch.int64))
            batch = Batch(problems, Noise(problems.problem), [self.name])
            verdicts = task.verify(problems, answers)
            yield Result(task, batch, answers, verdicts, [{"found_by": "greedy"}], 0.0)

    def _can_search(self, colors: int) -> bool:
        in_time = max(_NOGOODS_IN_ANY_TIME, _NOGOODS_PER_SECOND * self.budget.seconds_left)
        fits = Instance(self.graph, colors).nogoods <= min(in_time, most_nogoods())
        return fits or not _needs_nogoods(self.runner.solver)

    def _search(self, colors: int, steps: int) -> Result:
        task = with_fields(self.task, colors=colors, max_flips=steps)
        instance = Instance(self.graph, colors, _needs_nogoods(self.runner.solver))
        return self.runner.attempt(task, self._problems(task, instance), self.name)

    def _problems(self, task: Task, instance: Instance) -> NogoodBatch:
        return problems_of(task, Record(self.name, 1, instance), self.budget, self.runner.device)


def _needs_nogoods(solver: Solver) -> bool:
    return type(solver) not in (TabuCol, DSATUR)


def _colors_in(result: Result) -> int:
    """Of its best try."""
    problems = result.batch.instances
    (best,) = best_tries(len(problems), problems, result.answers, result.verdicts)
    return int(np.count_nonzero(np.bincount(best.values)))


def _allowed_colors(task: Task) -> int | None:
    return vars(task)["colors"]


def _colors_used(line: Line) -> int:
    return len(set(cast(list[int], line["colors"])))
