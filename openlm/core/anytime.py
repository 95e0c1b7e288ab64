"""The ability to take one instance and a budget, and give better and better answers.

A task has it if its class holds an `Anytime` object as `anytime_strategy`. That is what
`openlm solve` and the `time_limit` of `openlm.predict` run.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, Protocol

import torch

from openlm.core.abilities import Record
from openlm.core.batch import Batch
from openlm.core.budget import Budget
from openlm.core.errors import InputError
from openlm.core.problem import Line
from openlm.core.result import Result
from openlm.core.solver import Solver
from openlm.core.task import Task, TaskT


class Runner(Protocol):
    """What a strategy searches with. It holds the solver, any policy, and the seed."""

    @property
    def device(self) -> torch.device: ...

    @property
    def solver(self) -> Solver: ...

    def attempt(
        self,
        task: Task,
        instances: object,
        name: str | int,
        number: int = 0,
        budget: Budget | None = None,
    ) -> Result:
        """Solve and verify a batch of one instance. Each `number` gets noise of its own.

        Any `budget` goes to the solver in its context.
        """
        ...

    def announce(self, printout: "Printout") -> None:
        """Tell of progress while the search goes on. The exit code is not read."""
        ...


@dataclass(frozen=True)
class Printout:
    """What `openlm solve` says of one instance."""

    answer: Line | str  # for standard output: a JSON line, or text
    remarks: str  # for standard error
    exit_code: int
    outranks_signal: bool = False  # whether the code stands even if a signal ended the search


class Anytime(ABC, Generic[TaskT]):
    """How one task spends a budget."""

    # The time that `openlm solve` gives each instance if it is given no limit. With None it makes
    # the task's own tries instead, as evaluation does.
    default_seconds: ClassVar[float | None] = None
    task_defaults: ClassVar[Mapping[str, object]] = {}  # for the fields that the user has not set
    # If the printout has room for one instance only, the advice to someone who gives several.
    only_one_instance: ClassVar[str | None] = None

    @abstractmethod
    def improve(
        self, task: TaskT, record: Record, budget: Budget, runner: Runner
    ) -> Iterator[Result]:
        """Results for the instance, each better than the one before, until the budget is spent."""

    @abstractmethod
    def best_try(self, result: Result) -> Result:
        """The one try that the result's line shows, for metrics, as if no other had been made."""

    @abstractmethod
    def records_in(self, batch: Batch) -> Iterator[Record]:
        """The instances of a batch that the task has generated, as if they had been read."""

    def for_generating(self, task: TaskT) -> TaskT:
        """The task that generates instances, where a setting of this one is left open."""
        return task

    def with_training_effort(self, task: TaskT, seconds: float) -> TaskT:
        """The task whose searches in training are limited to very roughly this time.

        The limit is one of steps or of work, so that all members of a population get the same.
        """
        raise InputError(f"task={task.name} cannot be tuned")

    def for_tuning(self, task: TaskT, record: Record, budget: Budget, runner: Runner) -> Record:
        """The instance with anything settled that the task leaves open, within the `budget`."""
        return record

    def needed_bundled_policy(self, record: Record) -> str | None:
        """The name of a bundled ckpt for an instance that the task's own cannot take at all."""
        return None

    def bundled_policy(self, record: Record) -> str | None:
        """The name of a bundled ckpt that suits the instance better than the task's own."""
        return self.needed_bundled_policy(record)

    def bundled_policy_for_all(self, records: Sequence[Record]) -> str | None:
        """The name of a bundled ckpt for an evaluation, in which one policy runs them all."""
        return next(filter(None, map(self.needed_bundled_policy, records)), None)

    def figures(self, lines: Sequence[Line]) -> dict[str, float | None]:
        """What evaluation reports besides the task's metrics, from the lines of predictions."""
        return {}

    def printout(self, name: str | int, result: Result | None, solver: Solver) -> Printout:
        """`result` is None if the time ran out before any search began."""
        return plain_printout(name, result)


def line_of(name: str | int | None, result: Result | None) -> Line:
    """The instance's line of predictions."""
    return {"id": name, "status": "gave_up"} if result is None else next(result.lines())


def plain_printout(name: str | int, result: Result | None) -> Printout:
    line = line_of(name, result)
    solved = result is not None and bool(result.verdicts.solved.any())
    return Printout(line, f"{name}: {line.get('status', 'answered')}", 0 if solved else 1)


def anytime_of(task: Task | type[Task]) -> Anytime | None:
    strategy = getattr(task, "anytime_strategy", None)
    return strategy if isinstance(strategy, Anytime) else None
