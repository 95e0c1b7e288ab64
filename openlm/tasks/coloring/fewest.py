"""Colouring one graph within a budget: with the colours allowed, or with as few as are found."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import cast

from openlm.core.abilities import Record
from openlm.core.anytime import Printout, Runner, plain_printout
from openlm.core.budget import Budget
from openlm.core.defaults import Line
from openlm.core.result import Result
from openlm.core.solver import Solver
from openlm.core.task import Task, with_fields
from openlm.search.race import Race, problems_of, step_limit
from openlm.search.tries import Verdicts
from openlm.tasks.coloring.bounds import clique_size
from openlm.tasks.coloring.instance import Instance

_QUICK_STEPS = 30  # for each vertex, while no colouring is known yet
_GROWTH = 1.2  # of the number of colours, until then


class FewestColors(Race[Task]):
    default_seconds = 10

    def improve(
        self, task: Task, record: Record, budget: Budget, runner: Runner
    ) -> Iterator[Result]:
        """Short searches with more and more colours find a first colouring, and long ones fewer."""
        if _allowed_colors(task) is not None:
            yield from super().improve(task, record, budget, runner)
            return
        graph = record.data.graph if isinstance(record.data, Instance) else record.data

        def search(colors: int, steps: int) -> Result:
            limited = with_fields(task, colors=colors, max_flips=steps)
            problems = problems_of(limited, replace(record, data=graph), budget, runner.device)
            return runner.attempt(limited, problems, record.id)

        lower_bound = clique_size(graph)
        colors = lower_bound
        quick = min(step_limit(budget), 1000 + _QUICK_STEPS * graph.vertices)
        fewest_conflicts = math.inf
        while True:
            best = search(colors, quick)
            conflicts = int(cast(Verdicts, best.verdicts).violated.min())
            if conflicts < fewest_conflicts:  # a search that the budget cut short may be worse
                fewest_conflicts = conflicts
                yield best
            if not conflicts:
                break
            if budget.is_spent or colors >= graph.vertices:
                return
            colors = min(graph.vertices, math.ceil(_GROWTH * colors))
        while (used := _colors_used(next(best.lines()))) > lower_bound and not budget.is_spent:
            best = search(used - 1, step_limit(budget))
            if not best.verdicts.solved.any():
                return
            yield best

    def for_tuning(self, task: Task, record: Record, budget: Budget, runner: Runner) -> Record:
        """A graph is to be coloured with as few colours as the present policy soon finds."""
        if _allowed_colors(task) is not None:
            return record
        *_, best = self.improve(task, record, budget, runner)
        colors = max(1, _colors_used(next(best.lines())))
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
        else:
            left = f"{line['conflicts']} conflicts are left"
            remark = f"not coloured; {left} with {_allowed_colors(result.task)} colours"
        return replace(plain, remarks=f"{name}: {remark}")


def _allowed_colors(task: Task) -> int | None:
    return vars(task)["colors"]


def _colors_used(line: Line) -> int:
    return len(set(cast(list[int], line["colors"])))
