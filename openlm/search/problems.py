"""A batch of problems as nogoods, and what a solver makes of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar, cast

import numpy as np
import torch
from torch import Tensor

from openlm.core.noise import Noise
from openlm.kernels.driver import Rows, drive, each_of
from openlm.kernels.nogoods.indexed import (
    VALUES,
    VARIABLES,
    Arrays,
    IndexedProblems,
    SearchOptions,
    Values,
    groups,
)
from openlm.kernels.nogoods.indexing import Nogoods, index
from openlm.problems.search_settings import SearchSettings, search_options, step_limits
from openlm.search.batch import SearchBatch

InstanceT = TypeVar("InstanceT")


@dataclass(frozen=True)
class NogoodBatch(SearchBatch):
    """The batch of a `SearchTask`."""

    indexed: IndexedProblems

    @classmethod
    def of(
        cls,
        instances: Sequence[InstanceT],
        encode: Callable[[InstanceT], Nogoods],
        device: torch.device,
    ) -> "NogoodBatch":
        """A row for each instance."""
        indexed = IndexedProblems([index(encode(instance)) for instance in instances])
        return cls(torch.arange(len(instances), device=device), tuple(instances), indexed)

    def arrays_on(self, device: torch.device) -> Arrays[Tensor]:
        copies = self.indexed.copies
        if device not in copies:
            copies[device] = Arrays(*(torch.from_numpy(x).to(device) for x in self.indexed.arrays))
        return cast(Arrays[Tensor], copies[device])

    def hints_on_device(self) -> Tensor:
        key = "hints", self.device
        if key not in self.indexed.copies:
            self.indexed.copies[key] = torch.from_numpy(self.indexed.hints).to(self.device)
        return cast(Tensor, self.indexed.copies[key])

    def groups(self) -> Iterator[tuple[int, Rows]]:
        """Each problem's number, with the rows that search it."""
        return groups(self.problem.cpu().numpy())

    def first_values(self, noise: Noise) -> Tensor:
        """int16 [rows, the most variables]: a random start."""
        own = self.arrays_on(self.device).table[self.problem]
        high = noise.fork("assignment").words(self.indexed.most_variables) >> 32 & 0xFFFFFFFF
        inside = torch.arange(high.shape[1], device=high.device) < own[:, VARIABLES, None]
        return (high.mul_(own[:, VALUES, None]) >> 32).short() * inside

    def blank_assignments(self) -> Values:
        """Zeros in the shape of `Answers.assignment`, for a solver to fill in."""
        return self.indexed.blank_assignments(len(self))

    def assignments(self, values: Tensor) -> Tensor:
        """On the CPU: the problems' own variables, from those of their indexes."""
        found = self.indexed.assignments(self.problem.cpu().numpy(), values.cpu().numpy())
        return torch.from_numpy(found)


@dataclass(frozen=True)
class Answers:
    """What a solver of a search task returns. All are on the CPU, with a row for each try.

    Attributes:
        assignment: int16 [rows, variables], the best values that each search met.
        steps: int64, the steps that each search made.
        seconds: Each row's time, if the rows were timed one by one.
        proved_unsolvable: bool, from a solver that can prove that there is no solution.
    """

    assignment: Tensor
    steps: Tensor
    seconds: Tensor | None = field(default=None, kw_only=True)
    proved_unsolvable: Tensor | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class EngineAnswers(Answers):
    """With the engine's own counts of violated nogoods, which are int64 [rows]."""

    best: Tensor  # of `assignment`
    last: Tensor  # of the search's last assignment


class Baseline(ABC):
    """A search by a compiled loop of its own, which is no rule of the kernel."""

    limit: int  # of its steps
    best: Values  # its best assignment so far
    steps = 0
    is_done = False

    @property
    def goes_on(self) -> bool:
        return not self.is_done and self.steps < self.limit

    @abstractmethod
    def advance(self, until: int) -> None: ...


def run_each(problems: NogoodBatch, searches: Sequence[Baseline]) -> Answers:
    searches[0].advance(0)  # it compiles, before threads share it
    first_slice = problems.indexed.first_slice(len(searches))
    drive(each_of(searches), np.arange(len(searches)), first_slice, problems.budget)
    assignment = problems.blank_assignments()
    for row, search in zip(assignment, searches, strict=True):
        row[: len(search.best)] = search.best
    return Answers(torch.from_numpy(assignment), torch.tensor([one.steps for one in searches]))


def allowed_steps(task: SearchSettings, problems: NogoodBatch) -> Tensor:
    """int64 [rows]: the steps that the settings allow each search."""
    return problems.by_row(step_limits(task, problems.sources, problems.indexed))


def options_of(task: SearchSettings, problems: NogoodBatch) -> SearchOptions:
    return search_options(task, problems.sources, problems.indexed)
