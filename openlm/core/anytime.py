"""The ability to take one instance and a budget, and give better and better answers."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol, Self

from openlm.core.budget import Budget, Cost
from openlm.core.problem import Line, Problem, ProblemT, Record, with_fields

if TYPE_CHECKING:
    from openlm.core.result import Result
    from openlm.core.solver import Solver
    from openlm.files.sources import Source


@dataclass(frozen=True)
class Answer:
    """The best try of one attempt at an instance, as the verifier has judged it."""

    line: Line  # of predictions.jsonl
    solved: bool
    record: Record | None = None  # None if the time ran out before any search began
    cost: Cost | None = None  # a program's own, or the number of violated constraints
    steps: Sequence[int] = ()  # of all the tries; none if the solver makes no steps
    seconds: float = 0.0
    solver: str = "policy"
    result: "Result | None" = None  # the same as tensors, for metrics and pictures


@dataclass(frozen=True)
class Prepared:
    """An instance in the form that a runner searches, as often as it is asked to."""

    record: Record
    budget: Budget
    encoded: object


class Runner(Protocol):
    """What makes the attempts. It holds the task, the solver, any policy, and the seed."""

    @property
    def task(self) -> Problem: ...

    @property
    def solver(self) -> "Solver | None":
        """None for the policy's table in the kernel."""

    @property
    def makes_steps(self) -> bool:
        """Whether its solver is a local search."""

    def for_instance(self, record: Record) -> Self:
        """With the bundled policy that suits the instance, unless the user has chosen a policy."""

    def prepare(self, task: Problem, record: Record, budget: Budget) -> Prepared: ...

    def attempt(self, task: Problem, prepared: Prepared, number: int = 0) -> Answer:
        """Solve and verify. Each `number` gets random numbers of its own."""


class Anytime(Problem, ABC):
    """How a search spends the time limit of `openlm solve` or `openlm.predict` on one instance."""

    default_seconds: ClassVar[float | None] = None  # of `openlm solve`; None makes `tries` tries
    # With a limit, these fields are None for a user's instances, unless the user sets them.
    open_fields: ClassVar[tuple[str, ...]] = ()

    def usual_fields(self, has_budget: bool) -> dict[str, object]:
        """The fields for a user's instances, or with `has_budget` for any, unless they are set."""
        return {}

    @abstractmethod
    def answers_within(self, record: Record, budget: Budget, runner: Runner) -> Iterator[Answer]:
        """Ever better answers to the `record` by the `runner`, until the `budget` is spent."""

    def best_answer(self, record: Record, result: "Result") -> Answer:
        """The best of the tries at the `record` in this `result`."""
        raise NotImplementedError

    def with_training_effort(self, seconds: float) -> Self:
        """The task whose training searches get steps or work for very roughly these `seconds`."""
        raise NotImplementedError

    def record_to_tune_on(self, record: Record, budget: Budget, runner: Runner) -> Record:
        """The `record`, with any open field settled by the `runner` within the `budget`."""
        return record

    def figures_of_lines(self, lines: Sequence[Line]) -> dict[str, float | None]:
        """What is reported of the `lines` of predictions, besides the task's metrics."""
        return {}

    def remark_on(self, answer: Answer) -> str:
        """What `openlm solve` says of the `answer` on standard error."""
        return str(answer.line["status"])


@dataclass(frozen=True)
class Printout:
    text: str  # for standard output
    exit_code: int  # any but 0 stands even if a signal has ended the search
    remarks: str = ""  # for standard error


class Competition(ABC):
    """A problem whose field has its own way to print the answer to a single file."""

    @abstractmethod
    def printout(self, answer: Answer) -> Printout | None:
        """None if the file's format has no such way, so that a line of JSON is printed."""

    def cost_line(self, record: Record, cost: Cost) -> str | None:
        """What is printed of a better cost as soon as it is found."""
        return None


class Judgement(NamedTuple):
    fault: str | None  # why an answer is no solution
    cost: Cost | None


class AnswerFiles:
    """A problem whose field keeps answers in files: for `-o`, `--start` and `openlm verify`."""

    def read_answer(self, source: "Source") -> Line:
        """From such a file, or from a line that `openlm solve` has printed."""
        raise NotImplementedError

    def answer_text(self, line: Line, suffix: str) -> str:
        """For a file whose name ends in `suffix`, in lower case."""
        raise NotImplementedError

    def judge(self, record: Record, answer: object) -> Judgement:
        raise NotImplementedError

    def starting_from(self, record: Record, answer: object) -> Record:
        """The record, for `answers_within` to begin at this answer."""
        raise NotImplementedError


def as_cost(number: int | float) -> Cost:
    return number if isinstance(number, int) else Decimal(repr(number))


def cost_as_text(cost: Cost) -> str:
    """All its digits, without an exponent or trailing zeros."""
    text = str(cost) if isinstance(cost, int) else f"{cost:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def with_usual_fields(
    task: ProblemT, chosen: Collection[str], is_generated: bool, has_budget: bool
) -> ProblemT:
    """The defaults that every way to solve shares. Generated batches keep the task as it is."""
    if not isinstance(task, Anytime) or (is_generated and not has_budget):
        return task
    usual = task.usual_fields(has_budget)
    if has_budget and not is_generated:
        usual |= dict.fromkeys(task.open_fields)
    return with_fields(task, **{name: x for name, x in usual.items() if name not in chosen})
