"""A batch of problems. No list is padded, and rows that search one problem share its lists."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from openlm.core.budget import Budget
from openlm.core.noise import Noise
from openlm.kernels.named_features import FeatureSet
from openlm.kernels.nogoods.indexing import Index, Nogoods, index

MAX_FLIPS = 2**36 - 1  # a kernel packs a step's number into 36 bits
FIRST_NOGOOD, NOGOODS, FIRST_LITERAL, VARIABLES, VALUES, BITS, PERIOD = range(7)
COMMON_SIZE = 7  # of all of a problem's nogoods, or 0 if they differ


InstanceT = TypeVar("InstanceT")
ArrayT = TypeVar("ArrayT")  # a tensor, or for the CPU kernel a NumPy array
Values = NDArray[np.int16]  # [..., variables]: a value for each variable


class Arrays(NamedTuple, Generic[ArrayT]):
    """The problems' indexes, end to end."""

    table: ArrayT  # int64 [problems, 8], with the columns above
    nogood_starts: ArrayT  # these four are int32
    literals: ArrayT
    occurrence_starts: ArrayT
    occurrences: ArrayT


class IndexedProblems:
    """The indexes of a batch's distinct problems, and the largest of their sizes."""

    def __init__(self, indexes: Sequence[Index]) -> None:
        self.indexes = indexes
        if sum(len(one.literals) + len(one.occurrence_counts) for one in indexes) >= 2**31:
            raise MemoryError("a batch holds at most 2^31 literals")
        self.most_variables = max(1, *(len(one.original_ids) for one in indexes))
        self.most_nogoods = max(1, *(len(one.sizes) for one in indexes))
        self.most_literals = max(2, *(len(one.occurrence_counts) for one in indexes))
        self.most_moves = max(int(one.sizes.max(initial=1)) * (one.values - 1) for one in indexes)
        self.most_occurrences = max(int(one.occurrence_counts.max(initial=1)) for one in indexes)
        self._copies: dict[torch.device, Arrays[Tensor]] = {}
        self._hints: dict[torch.device, Tensor] = {}

    def on(self, device: torch.device) -> Arrays[Tensor]:
        if device not in self._copies:
            self._copies[device] = Arrays(*(torch.from_numpy(x).to(device) for x in self._arrays))
        return self._copies[device]

    def hints_on(self, device: torch.device) -> Tensor:
        """int32: each literal's hint, problem after problem. It is 0 where none was given."""
        if device not in self._hints:
            parts = [
                np.zeros_like(one.occurrence_counts) if one.hints is None else one.hints
                for one in self.indexes
            ]
            spare = np.zeros(1, np.int32)
            self._hints[device] = torch.from_numpy(np.concatenate([*parts, spare])).to(device)
        return self._hints[device]

    @cached_property
    def _arrays(self) -> Arrays[NDArray[np.integer]]:
        def joined(name: str) -> NDArray[np.int32]:
            # The last entry is spare, so that no array is empty.
            return np.concatenate(
                [*(getattr(one, name) for one in self.indexes), np.zeros(1, np.int32)]
            )

        def starts(name: str) -> NDArray[np.int32]:
            return np.concatenate([np.zeros(1, np.int32), np.cumsum(joined(name), dtype=np.int32)])

        table = []
        first_nogood = 0
        first_literal = 0
        for one in self.indexes:
            variables = len(one.original_ids)
            nogoods = len(one.sizes)
            # Halving the counts visits every nogood, so with many values it is done less often.
            period = max(1, variables, nogoods // 4 * (one.values > 2))
            common_size = int(one.sizes[0]) if nogoods and (one.sizes == one.sizes[0]).all() else 0
            counts = [first_nogood, nogoods, first_literal, variables, one.values]
            table.append([*counts, one.bits, period, common_size])
            first_nogood = first_nogood + nogoods
            first_literal = first_literal + len(one.occurrence_counts)
        return Arrays(
            np.array(table, np.int64),
            starts("sizes"),
            joined("literals"),
            starts("occurrence_counts"),
            joined("occurrences"),
        )

    @cached_property
    def most_visited(self) -> int:
        """At least the occurrences of one nogood's moves' literals, old or new, all together."""
        most = 1
        for one in (one for one in self.indexes if len(one.sizes)):
            busiest = (
                one.occurrence_counts.reshape(len(one.original_ids), -1).max(1).astype(np.int64)
            )
            sums = np.add.reduceat(
                busiest[one.literals >> one.bits], np.cumsum(one.sizes) - one.sizes
            )
            most = max(most, int(sums.max()) * (one.values - 1))
        return most


@dataclass(frozen=True)
class NogoodBatch:
    """A batch of a search task. Several rows may search one problem."""

    problem: Tensor  # int64 [rows]: each row's place in `sources`
    sources: tuple[Any, ...]  # the instances as they were read or generated, for the verifier
    indexed: IndexedProblems
    # If there is a budget, the rows race. All searches stop once one finds a solution or the budget
    # is spent, and each returns its best assignment.
    budget: Budget | None = None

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

    def __len__(self) -> int:
        return len(self.problem)

    def __getitem__(self, rows: Tensor | slice) -> "NogoodBatch":
        return replace(self, problem=self.problem[rows].view(-1))

    @property
    def is_race(self) -> bool:
        return self.budget is not None

    @property
    def must_stop(self) -> bool:
        return self.budget is not None and self.budget.is_spent

    @property
    def device(self) -> torch.device:
        return self.problem.device

    @property
    def refuted(self) -> Tensor:
        return self.by_row([one.refuted for one in self.indexed.indexes])

    def by_row(self, per_problem: Sequence[int]) -> Tensor:
        return torch.tensor(per_problem, device=self.device)[self.problem]

    def groups(self) -> Iterator[tuple[int, NDArray[np.int64]]]:
        """Each problem's number, with the rows that search it."""
        problem = self.problem.cpu().numpy()
        order = np.argsort(problem, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(problem[order])) + 1):
            yield int(problem[rows[0]]), rows

    def first_values(self, noise: Noise) -> Tensor:
        """int16 [rows, the most variables]: a random start."""
        own = self.indexed.on(noise.keys.device).table[self.problem.to(noise.keys.device)]
        high = noise.fork("assignment").words(self.indexed.most_variables) >> 32 & 0xFFFFFFFF
        inside = torch.arange(high.shape[1], device=high.device) < own[:, VARIABLES, None]
        return (high.mul_(own[:, VALUES, None]) >> 32).short() * inside

    def blank_assignments(self) -> NDArray[np.int16]:
        """Zeros in the shape of `Answers.assignment`, for a solver to fill in."""
        widest = max(one.variables for one in self.indexed.indexes)
        return np.zeros((len(self), widest), np.int16)

    def assignments(self, values: Tensor) -> Tensor:
        """On the CPU: the problems' own variables, from those of their indexes."""
        result = self.blank_assignments()
        found = values.cpu().numpy()
        for number, rows in self.groups():
            one = self.indexed.indexes[number]
            if len(one.original_ids) == len(one.background):
                result[rows, : len(one.original_ids)] = found[rows, : len(one.original_ids)]
            else:
                result[rows, : len(one.background)] = one.background
                result[rows[:, None], one.original_ids] = found[rows, : len(one.original_ids)]
        return torch.from_numpy(result)


@dataclass(frozen=True)
class SearchOptions:
    """How a batch is searched."""

    limits: Tensor  # int64 [rows]: the most steps
    progress_steps: Tensor  # int64 [rows]: the progress feature is steps / this; 0 turns it off
    features: int | FeatureSet = 0  # named ones, or the number of real ones; 0 for a rule
    stay: bool = False  # whether making no move is a choice
    picks: int = 1  # violated nogoods whose moves a step chooses among

    def most_choices(self, indexed: IndexedProblems) -> int:
        return self.picks * indexed.most_moves + self.stay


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
