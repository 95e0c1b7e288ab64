"""The classic local searches. They run in the policy's loop, with a rule in its place."""

from dataclasses import dataclass, fields, replace
from typing import Any

import torch
from torch import Tensor

from openlm.core.errors import check_number
from openlm.core.solver import Batch, Context, Solver
from openlm.core.task import Observation
from openlm.rollout.loop import step_loop
from openlm.tasks.sat.formulas import Formulas
from openlm.tasks.sat.heuristics import Heuristic, Kind
from openlm.tasks.sat.search import Answers, Candidates, State, examine
from openlm.tasks.sat.task import SAT


@dataclass(frozen=True)
class _Counts(SAT):
    """Shows the candidates' counts as they are, in place of features."""

    def observe(self, instances: Formulas, state: State) -> Observation:
        candidates = examine(instances, state)
        columns = [getattr(candidates, field.name).long() for field in fields(Candidates)]
        return Observation(torch.stack(columns, -1), candidates.available)


class _ClassicSolver(Solver):
    task_name = "sat"

    @property
    def heuristic(self) -> Heuristic:
        raise NotImplementedError

    def solve(self, context: Context, batch: Batch) -> Answers:
        task: Any = context.task
        if self.note_path(replace(context, sample=True), batch) != "step":
            from openlm.tasks.sat import fused

            return fused.search(batch.instances, self.heuristic, batch.noise, task.max_flips)

        def logits(counts: Tensor) -> Tensor:
            available, *others = counts.unbind(-1)
            return self.heuristic.probabilities(Candidates(available.bool(), *others)).log()

        state = step_loop(_Counts(**vars(task)), logits, batch.instances, batch.noise, sample=True)
        return task.answers(batch.instances, state)


@dataclass
class WalkSAT(_ClassicSolver):
    noise: float = 0.567

    def __post_init__(self) -> None:
        check_number("solver.noise", self.noise, 0, 1)

    @property
    def heuristic(self) -> Heuristic:
        return Heuristic(Kind.WALKSAT, (self.noise, 0.0))


@dataclass
class ProbSAT(_ClassicSolver):
    epsilon: float = 0.9
    exponent: float = 2.06

    def __post_init__(self) -> None:
        check_number("solver.epsilon", self.epsilon, 0.01, 100)
        check_number("solver.exponent", self.exponent, 0, 10)

    @property
    def heuristic(self) -> Heuristic:
        return Heuristic(Kind.PROBSAT, (self.epsilon, self.exponent))


@dataclass
class Novelty(_ClassicSolver):
    noise: float = 0.6
    walk: float = 0.01

    def __post_init__(self) -> None:
        check_number("solver.noise", self.noise, 0, 1)
        check_number("solver.walk", self.walk, 0, 1)

    @property
    def heuristic(self) -> Heuristic:
        return Heuristic(Kind.NOVELTY, (self.noise, self.walk))
