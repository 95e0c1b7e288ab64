"""Judging the tries of a search, and picking each instance's best."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from openlm.core import verdicts
from openlm.kernels.nogoods.indexed import Values
from openlm.problems.nogoods import NogoodProblem, Tries, count_violations
from openlm.search.problems import Answers, NogoodBatch


@dataclass(frozen=True)
class Verdicts(verdicts.Verdicts):
    """All are int64 [rows]."""

    violated: Tensor  # by the verifier, on the instance as it was given
    steps: Tensor
    limits: Tensor


def violations_by_row(task: NogoodProblem, problems: NogoodBatch, answers: Answers) -> Tensor:
    counts = np.zeros(len(problems), np.int64)
    assignments = answers.assignment.numpy()
    for number, rows in problems.groups():
        instance, index = problems.sources[number], problems.indexed.indexes[number]
        counts[rows] = count_violations(task, instance, index, assignments[rows])
    return torch.from_numpy(counts).to(problems.device)


def tries_of(
    count: int, problems: NogoodBatch, answers: Answers, verdicts: Verdicts
) -> Iterator[Tries]:
    """For each instance, which has `count` rows side by side."""
    judged = [x.cpu().numpy() for x in (verdicts.steps, verdicts.violated, verdicts.solved)]
    assignments = answers.assignment.numpy()
    for place, number in enumerate(problems.problem[::count].tolist()):
        rows = slice(place * count, (place + 1) * count)
        own = assignments[rows, : problems.indexed.indexes[number].variables]
        steps, violated, solved = (x[rows] for x in judged)
        yield Tries(
            problems.sources[number], own, steps, violated, solved, problems.budget is not None
        )


def first_best_values(
    task: NogoodProblem, problems: NogoodBatch, answers: Answers
) -> tuple[Any, Values]:
    """The first instance, and its best assignment, for a picture."""
    number = int(problems.problem[0])
    values = answers.assignment[: task.tries, : problems.indexed.indexes[number].variables].numpy()
    instance = problems.sources[number]
    return instance, values[task.violations(instance, values).argmin()]
