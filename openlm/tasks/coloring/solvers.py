"""The hand-made colouring algorithms."""

import math
from dataclasses import dataclass, replace
from typing import Annotated

import torch

from openlm.core import clock
from openlm.core.batch import Batch, Context
from openlm.core.settings import Setting, check_settings
from openlm.core.solver import Solver
from openlm.kernels.nogoods.layout import Kind
from openlm.search import SearchTask
from openlm.search.problems import Answers, NogoodBatch, allowed_steps, run_each
from openlm.search.rules import Rule
from openlm.search.solver import RuleSolver
from openlm.tasks.graphs import adjacency


def tuned_eta(colors: int) -> float:
    return 0.35 * math.pow(3 / max(3, colors), 0.9)


@dataclass
class FMS(RuleSolver):
    """Focused Metropolis search: a move that adds d conflicts is taken with probability eta ^ d."""

    eta: Annotated[
        float | None,
        Setting(
            "A loss of d is accepted with probability eta ^ d. null is a value tuned for "
            "the number of colours.",
            low=0,
            high=1,
        ),
    ] = None

    def __post_init__(self) -> None:
        check_settings(self, "solver")

    def rule(self, problems: NogoodBatch, number: int) -> Rule:
        tuned = tuned_eta(problems.indexed.indexes[number].values)
        return Rule(Kind.METROPOLIS, eta=tuned if self.eta is None else self.eta)


@dataclass
class TabuCol(Solver):
    """Hertz and de Werra's search, with Galinier and Hao's tenure. A step weighs every conflict.

    A colour that a vertex has left is barred for `tenure` x (the vertices in conflict) steps, and
    up to `spread` - 1 more at random. If it is `reactive`, that spread widens while the number of
    conflicts hardly moves, and narrows again otherwise, after Blöchliger and Zufferey.
    """

    tenure: Annotated[
        float,
        Setting(
            "A move is barred for this many steps for each vertex in conflict.", low=0, high=1000
        ),
    ] = 0.6
    spread: Annotated[
        int, Setting("Up to spread - 1 steps are added to that, at random.", low=1, high=2**30)
    ] = 10
    reactive: Annotated[bool, Setting("Whether the spread widens while the search is trapped.")] = (
        False
    )

    task_name = "coloring"

    def __post_init__(self) -> None:
        check_settings(self, "solver")

    def solve(self, context: Context[SearchTask], batch: Batch[NogoodBatch]) -> Answers:
        with clock.untimed():  # Numba is slow to import
            from openlm.tasks.coloring.kernels import TabuSearch

        task = context.task
        problems = batch.instances
        lists = [adjacency(one.graph) for one in problems.sources]
        limits = allowed_steps(task, problems).tolist()
        rows = zip(problems.problem.tolist(), batch.noise.keys.tolist(), limits, strict=True)
        settings = self.tenure, self.spread, self.reactive
        searches = [
            TabuSearch(lists[n][0], lists[n][1], problems.sources[n].colors, key, limit, *settings)
            for n, key, limit in rows
        ]
        return run_each(problems, searches)


class DSATUR(Solver):
    """Brélaz's greedy colouring, a vertex a step. With no colour free, it takes the least bad."""

    task_name = "coloring"
    takes_search_steps = False

    def solve(self, context: Context[SearchTask], batch: Batch[NogoodBatch]) -> Answers:
        with clock.untimed():  # Numba is slow to import
            from openlm.tasks.coloring.kernels import Saturation

        problems = batch.instances
        once = replace(problems, problem=torch.arange(len(problems.sources)))  # it is deterministic
        searches = [Saturation(*adjacency(one.graph)[:2], one.colors) for one in problems.sources]
        answers = run_each(once, searches)
        rows = problems.problem.cpu()
        return Answers(answers.assignment[rows], answers.steps[rows])
