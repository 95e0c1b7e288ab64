"""Colouring one graph within a budget, with as few colours as are found."""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray

from openlm.core import clock
from openlm.core.anytime import Answer, Prepared, Runner
from openlm.core.batch import Batch
from openlm.core.budget import Budget
from openlm.core.noise import Noise
from openlm.core.problem import Record, with_fields
from openlm.core.result import Result
from openlm.files.edges import EdgeList
from openlm.problems.nogoods import step_limit
from openlm.search import SearchTask
from openlm.search.problems import Answers, NogoodBatch
from openlm.tasks.coloring.bounds import clique_size_from
from openlm.tasks.coloring.instance import Instance, most_nogoods
from openlm.tasks.coloring.solvers import DSATUR, TabuCol
from openlm.tasks.graphs import adjacency

log = logging.getLogger(__name__)

_QUICK_STEPS = 30  # for each vertex, in the short searches that come first
_GROWTH = 1.2  # of the number of colours, from one of those to the next
_MOST_EDGES_FOR_QUICK = 100_000
# Indexing nogoods may take about a quarter of the time, and any limit allows for a gigabyte.
_NOGOODS_PER_SECOND, _NOGOODS_IN_ANY_TIME = 2**19, 2**23


class Descent:
    """A greedy colouring is only the answer to beat: no search starts from it, or sees it."""

    def __init__(self, task: SearchTask, record: Record, budget: Budget, runner: Runner) -> None:
        self.task, self.record, self.budget, self.runner = task, record, budget, runner
        self.graph: EdgeList = record.data
        self.needs_nogoods = type(runner.solver) not in (TabuCol, DSATUR)

    @cached_property
    def _adjacency(self) -> tuple[NDArray, NDArray]:
        return adjacency(self.graph)[:2]

    def fewer_and_fewer(self) -> Iterator[Answer]:
        """Short searches go up from a lower bound, and then long ones down from the best."""
        for best in self.greedy_answers():
            yield best
        colors = lower_bound = clique_size_from(*self._adjacency)
        quick = min(step_limit(self.budget), 1000 + _QUICK_STEPS * self.graph.vertices)
        while colors <= colors_in(best) and len(self.graph.ends) <= _MOST_EDGES_FOR_QUICK:
            if self.budget.is_spent or not self._can_search(colors):
                break
            if (answer := self._search(colors, quick)).solved:
                best = answer
                yield best
                break
            colors = max(colors + 1, min(colors_in(best), math.ceil(_GROWTH * colors)))
        while (colors := colors_in(best) - 1) >= lower_bound and not self.budget.is_spent:
            if not self._can_search(colors):
                log.warning(
                    "%s: a search with %d colours needs %s nogoods, which is too many for this "
                    "time limit or memory. --solver tabucol needs none",
                    self.record.id,
                    colors,
                    f"{colors * len(self.graph.ends):,}",
                )
                return
            best = self._search(colors, step_limit(self.budget))
            if not best.solved:
                return
            yield best

    def greedy_answers(self) -> Iterator[Answer]:
        with clock.untimed():  # Numba is slow to import
            from openlm.tasks.coloring.greedy import greedy_colourings

        for colors in greedy_colourings(self.graph, *self._adjacency):
            count = int(colors.max(initial=0)) + 1
            task = with_fields(self.task, colors=count, tries=1)
            prepared = self._prepare(task, Instance(self.graph, count, is_encoded=False))
            problems = cast(NogoodBatch, prepared.encoded)
            answers = Answers(torch.from_numpy(colors[None]), torch.zeros(1, dtype=torch.int64))
            batch = Batch(problems, Noise(problems.problem), [self.record.id])
            verdicts = task.verify(problems, answers)
            result = Result(task, batch, answers, verdicts, [{"found_by": "greedy"}], 0.0)
            yield task.best_answer(self.record, result)

    def _can_search(self, colors: int) -> bool:
        in_time = max(_NOGOODS_IN_ANY_TIME, _NOGOODS_PER_SECOND * self.budget.seconds_left)
        fits = Instance(self.graph, colors).nogoods <= min(in_time, most_nogoods())
        return fits or not self.needs_nogoods

    def _search(self, colors: int, steps: int) -> Answer:
        task = with_fields(self.task, colors=colors, max_flips=steps)
        instance = Instance(self.graph, colors, self.needs_nogoods)
        return self.runner.attempt(task, self._prepare(task, instance))

    def _prepare(self, task: SearchTask, instance: Instance) -> Prepared:
        return self.runner.prepare(task, replace(self.record, data=instance), self.budget)


def colors_in(answer: Answer) -> int:
    values = cast(Result, answer.result).answers.assignment[0].numpy()
    return int(np.count_nonzero(np.bincount(values)))
