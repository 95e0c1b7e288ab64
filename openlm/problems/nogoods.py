"""A problem of variables under constraints: its encoding, its verifier and its answers."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from openlm.core.anytime import Answer, Anytime, Runner
from openlm.core.budget import MAX_FLIPS, Budget
from openlm.core.problem import Line, Record
from openlm.kernels.nogoods.indexed import Values
from openlm.kernels.nogoods.indexing import Index, Nogoods
from openlm.problems.search_settings import SearchSettings

# Run lengths vary widely, so a few searches side by side find a solution sooner than one long one.
# The number is fixed, so that the result follows from the seed on any machine.
SEARCHES = 4
_STEPS_A_SECOND = 2_000_000  # very roughly
_VERIFIED_AT_ONCE = 2**24  # tries x literals


@dataclass(frozen=True)
class NogoodProblem(SearchSettings, Anytime):
    """The part of a `SearchTask` that needs no torch. Within a budget, four searches race."""

    policy_family = "search"

    @abstractmethod
    def encode(self, instance: Any) -> Nogoods:
        """The combinations of values that the `instance` forbids."""

    @abstractmethod
    def violations(self, instance: Any, assignments: Values) -> NDArray[np.integer]:
        """[tries]: how many constraints each of `assignments` [tries, variables] violates.

        This is the verifier, so it reads the `instance` and never its encoding.
        """

    def line(self, instance: Any, values: Values, violated: int) -> Line:
        """An answer's own fields in the line of predictions for the `instance`.

        `values` is the best assignment that was found, and `violated` the verifier's count for it.
        """
        return {"assignment": values.tolist(), "unsatisfied": violated}

    def usual_fields(self, has_budget: bool) -> dict[str, object]:
        return {"tries": SEARCHES} if has_budget else {}

    def answers_within(self, record: Record, budget: Budget, runner: Runner) -> Iterator[Answer]:
        task = replace(self, max_flips=step_limit(budget))
        yield runner.attempt(task, runner.prepare(task, record, budget))

    def with_training_effort(self, seconds: float) -> Self:
        return replace(self, train_flips=min(MAX_FLIPS, 1 + round(seconds * _STEPS_A_SECOND)))


def step_limit(budget: Budget) -> int:
    return MAX_FLIPS if budget.steps is None else budget.steps


def count_violations(
    task: NogoodProblem, instance: object, index: Index, assignments: Values
) -> NDArray[np.int64]:
    """[tries], from calls of the verifier that are small enough to fit in memory."""
    size = max(getattr(instance, "size", 0), len(index.literals))
    calls = min(len(assignments), 1 + len(assignments) * size // _VERIFIED_AT_ONCE)
    parts = np.array_split(assignments[:, : index.variables], calls)
    counts = (np.broadcast_to(task.violations(instance, some), len(some)) for some in parts)
    return np.concatenate(list(counts)).astype(np.int64)


class Tries(NamedTuple):
    """Those at one instance. The arrays have a row for each."""

    instance: object
    assignments: Values
    steps: NDArray[np.int64]
    violated: NDArray[np.int64]  # by the verifier
    solved: NDArray[np.bool_]
    is_race: bool

    @property
    def best(self) -> int:
        """The first that violates least. In a race, fewer steps break a tie."""
        return int(np.lexsort((self.steps * self.is_race, self.violated))[0])

    def line(self, task: NogoodProblem, is_refuted: bool) -> Line:
        has_won = self.solved
        if self.is_race and has_won.any():
            # Whether a slower try also got there before the race was stopped depends on the clock.
            has_won = has_won & (self.steps == self.steps[has_won].min())
        pairs = zip(has_won.tolist(), self.steps.tolist(), strict=True)
        best = self.best
        return {
            **task.line(self.instance, self.assignments[best], int(self.violated[best])),
            "status": "solved" if has_won.any() else "unsatisfiable" if is_refuted else "gave_up",
            # A try that gave up, or lost a race, has null for its flips.
            "flips": [count if won else None for won, count in pairs],
        }
