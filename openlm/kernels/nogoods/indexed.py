"""The indexes of several problems, end to end, and how they are to be searched."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from openlm.kernels.driver import Rows
from openlm.kernels.named_features import FeatureSet
from openlm.kernels.nogoods.indexing import Index

FIRST_NOGOOD, NOGOODS, FIRST_LITERAL, VARIABLES, VALUES, BITS, PERIOD = range(7)
COMMON_SIZE = 7  # of all of a problem's nogoods, or 0 if they differ


_FIRST_STEPS = 2**18  # of all searches together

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
        self.copies: dict[object, object] = {}  # of its arrays, as tensors on a device

    @cached_property
    def hints(self) -> NDArray[np.int32]:
        """Each literal's, problem after problem. It is 0 where none was given."""
        parts = (
            np.zeros_like(x.occurrence_counts) if x.hints is None else x.hints for x in self.indexes
        )
        return np.concatenate([*parts, np.zeros(1, np.int32)])

    @cached_property
    def arrays(self) -> Arrays[NDArray[np.integer]]:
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

    def first_slice(self, searches: int) -> int:
        """The steps of each. At worst a step visits every nogood."""
        return 1 + min(_FIRST_STEPS, 2**26 // self.most_nogoods) // searches

    def blank_assignments(self, rows: int) -> Values:
        """Zeros in the shape of `Answers.assignment`."""
        return np.zeros((rows, max(one.variables for one in self.indexes)), np.int16)

    def assignments(self, problem: Rows, values: Values) -> Values:
        """The problems' own variables, from those of their indexes. `problem` is each row's."""
        result = self.blank_assignments(len(problem))
        for number, rows in groups(problem):
            one = self.indexes[number]
            if len(one.original_ids) == len(one.background):
                result[rows, : len(one.original_ids)] = values[rows, : len(one.original_ids)]
            else:
                result[rows, : len(one.background)] = one.background
                result[rows[:, None], one.original_ids] = values[rows, : len(one.original_ids)]
        return result


def groups(problem: Rows) -> Iterator[tuple[int, Rows]]:
    """Each problem's number, with the rows that search it."""
    order = np.argsort(problem, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(problem[order])) + 1):
        yield int(problem[rows[0]]), rows


@dataclass(frozen=True)
class SearchOptions:
    limits: Sequence[int]  # for each problem: the most steps
    progress_steps: Sequence[int]  # the progress feature is steps / this; 0 turns it off
    features: int | FeatureSet = 0  # named ones, or the number of real ones; 0 for a rule
    stay: bool = False  # whether making no move is a choice
    picks: int = 1  # violated nogoods whose moves a step chooses among

    def most_choices(self, indexed: IndexedProblems) -> int:
        return self.picks * indexed.most_moves + self.stay
