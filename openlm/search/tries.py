"""Judging the tries of a search, and picking each instance's best."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from openlm.core import verdicts
from openlm.search.problems import MAX_FLIPS, Answers, InstanceT, NogoodBatch, Values

_VERIFIED_AT_ONCE = 2**24  # tries x literals

Verifier = Callable[[InstanceT, Values], NDArray[np.integer]]  # as `SearchTask.violations`


@dataclass(frozen=True)
class Verdicts(verdicts.Verdicts):
    """All are int64 [rows]."""

    violated: Tensor  # by the verifier, on the instance as it was given
    steps: Tensor
    limits: Tensor


class BestTry(NamedTuple):
    problem: int  # its instance's place in `NogoodBatch.sources`
    row: int
    values: Values


def count_violations(violations: Verifier, problems: NogoodBatch, answers: Answers) -> Tensor:
    """int64 [rows], from calls of the verifier that are small enough to fit in memory."""
    counts = np.zeros(len(problems), np.int64)
    assignments = answers.assignment.numpy()
    for number, rows in problems.groups():
        instance = problems.sources[number]
        index = problems.indexed.indexes[number]
        size = max(getattr(instance, "size", 0), len(index.literals))
        calls = min(len(rows), 1 + len(rows) * size // _VERIFIED_AT_ONCE)
        for some in np.array_split(rows, calls):
            counts[some] = violations(instance, assignments[some, : index.variables])
    return torch.from_numpy(counts).to(problems.device)


def best_tries(
    tries: int, problems: NogoodBatch, answers: Answers, verdicts: Verdicts
) -> Iterator[BestTry]:
    """For each instance, the first try that violates least. In a race, fewer steps break a tie."""
    violated = verdicts.violated.view(-1, tries)
    order = violated
    if problems.is_race:
        is_worse = violated > violated.amin(1, keepdim=True)
        order = verdicts.steps.view(-1, tries).masked_fill(is_worse, MAX_FLIPS + 1)
    for number, best in enumerate(order.argmin(1).tolist()):
        row = number * tries + best
        problem = int(problems.problem[row])
        variables = problems.indexed.indexes[problem].variables
        yield BestTry(problem, row, answers.assignment[row, :variables].numpy())


def first_best_try(
    violations: Verifier, tries: int, problems: NogoodBatch, answers: Answers
) -> BestTry:
    """That of the first instance alone, for a picture."""
    problem = int(problems.problem[0])
    values = answers.assignment[:tries, : problems.indexed.indexes[problem].variables].numpy()
    row = int(violations(problems.sources[problem], values).argmin())
    return BestTry(problem, row, values[row])
