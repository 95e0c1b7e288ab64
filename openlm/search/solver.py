"""The hand-made rules as solvers. They run in the policy's loop, with a rule in its place."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from openlm.core.batch import Batch, Context
from openlm.core.errors import InputError
from openlm.core.overrides import STEP_METHODS
from openlm.core.solver import Solver
from openlm.core.task import Task
from openlm.cuda import paths
from openlm.kernels.nogoods.layout import Kind
from openlm.kernels.nogoods.real_columns import NUM_FEATURES
from openlm.rollout.loop import choose_path, step_loop
from openlm.search import engine, reference
from openlm.search.problems import EngineAnswers, NogoodBatch, options_of
from openlm.search.reference import State
from openlm.search.rules import Rule
from openlm.search.task import SearchTask


class RuleSolver(Solver):
    @property
    def makes_rollouts(self) -> bool:
        return True

    @abstractmethod
    def rule(self, problems: NogoodBatch, number: int) -> Rule:
        """For one of the batch's problems."""

    def check(self, task: Task) -> None:
        super().check(task)
        if not isinstance(task, SearchTask):
            raise InputError(
                f"this solver is for search tasks, such as task=sat, and not task={task.name}"
            )

    def solve(self, context: Context[SearchTask], batch: Batch[NogoodBatch]) -> EngineAnswers:
        problems = batch.instances
        rules = [self.rule(problems, number) for number in range(len(problems.sources))]
        parts = []
        order = []
        for rule in dict.fromkeys(rules):
            rows = problems.by_row([one == rule for one in rules]).nonzero()[:, 0]
            if len(rows):
                parts.append(_run(context, Batch(problems[rows], batch.noise.select(rows)), rule))
                order.append(rows.cpu())
        back = torch.cat(order).argsort()
        return EngineAnswers(
            *(
                torch.cat([getattr(x, key) for x in parts])[back]
                for key in ("assignment", "steps", "best", "last")
            )
        )


def _run(context: Context[SearchTask], batch: Batch[NogoodBatch], rule: Rule) -> EngineAnswers:
    # A rule sees no features, so those that the task names need not exist.
    task = replace(context.task, stay=rule.stays, picks=1, features=NUM_FEATURES)
    problems = batch.instances
    replaced = [name for name in STEP_METHODS if name != "observe"]  # a rule observes nothing
    path = choose_path(replace(context, task=task, network=None), problems, True, replaced=replaced)
    if path == "step" and rule.kind == Kind.PAWS:
        raise InputError(
            "PAWS runs in the CPU kernel alone: use rollout=auto, and override no step"
        )
    paths.say_once(f"Rollout: {path}, sampled")
    if path != "step":
        return engine.search(problems, options_of(task, problems), rule, batch.noise)
    table = rule.table(problems.indexed.most_occurrences + 1).to(problems.device)
    state = step_loop(task, torch.nn.Identity(), batch, sample=True, rule=_Choice(rule, table))
    return task.answers(problems, state)


@dataclass(frozen=True)
class _Choice:
    """A rule is shown the moves as they are."""

    rule: Rule
    table: Tensor = field(repr=False)

    def __call__(self, problems: NogoodBatch, state: State, uniform: Tensor) -> Tensor:
        moves = reference.examine(problems, 1, self.rule.stays, state)
        return self.rule.choose(moves, self.table, uniform)
