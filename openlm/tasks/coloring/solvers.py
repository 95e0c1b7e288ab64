"""The hand-made colouring algorithms."""

import math
from dataclasses import dataclass, replace
from typing import Any

import torch

from openlm.core import clock
from openlm.core.batch import Batch, Context
from openlm.core.errors import check_int, check_number
from openlm.core.solver import Solver
from openlm.search.problems import Answers, Problems
from openlm.search.rules import Kind, Rule
from openlm.search.slices import run_each
from openlm.search.solver import RuleSolver
from openlm.tasks.graphs import adjacency


@dataclass
class FMS(RuleSolver):
    """Focused Metropolis search: a move that adds d conflicts is taken with probability eta ^ d."""

    eta: float | None = None  # None: by the number of colours, as tuned on random graphs

    def __post_init__(self) -> None:
        if self.eta is not None:
            check_number("solver.eta", self.eta, 0, 1)

    def rule(self, problems: Problems, number: int) -> Rule:
        tuned = 0.35 * math.pow(3 / max(3, problems.indexed.indexes[number].values), 0.9)
        return Rule(Kind.METROPOLIS, eta=tuned if self.eta is None else self.eta)


@dataclass
class TabuCol(Solver):
    """Hertz and de Werra's search, with Galinier and Hao's tenure. A step weighs every conflict.

    A colour that a vertex has left is barred for `tenure` x (the vertices in conflict) steps, and
    up to `spread` - 1 more at random.
    """

    tenure: float = 0.6
    spread: int = 10

    task_name = "coloring"

    def __post_init__(self) -> None:
        check_number("solver.tenure", self.tenure, 0, 1000)
        check_int("solver.spread", self.spread, 1, 2**30)

    def solve(self, context: Context, batch: Batch) -> Answers:
        with clock.untimed():  # Numba is slow to import
            from openlm.tasks.coloring.kernels import TabuSearch

        task: Any = context.task
        problems = batch.instances
        lists = [adjacency(one.graph) for one in problems.sources]
        rows = zip(problems.problem.tolist(), batch.noise.keys.tolist(), strict=True)
        searches = [
            TabuSearch(
                lists[n][0], lists[n][1], problems.sources[n].colors, key, self.tenure, self.spread
            )
            for n, key in rows
        ]
        return run_each(problems, searches, task.limits(problems).tolist())


class DSATUR(Solver):
    """Brélaz's greedy colouring, a vertex a step. With no colour free, it takes the least bad."""

    task_name = "coloring"
    ignores = ("task.tries", "task.max_flips", "task.flips_per_variable")

    def solve(self, context: Context, batch: Batch) -> Answers:
        with clock.untimed():  # Numba is slow to import
            from openlm.tasks.coloring.kernels import Saturation

        problems = batch.instances
        once = replace(problems, problem=torch.arange(len(problems.sources)))  # it is deterministic
        searches = [Saturation(*adjacency(one.graph)[:2], one.colors) for one in problems.sources]
        answers = run_each(once, searches, [one.graph.vertices for one in problems.sources])
        rows = problems.problem.cpu()
        return Answers(answers.assignment[rows], answers.steps[rows])
