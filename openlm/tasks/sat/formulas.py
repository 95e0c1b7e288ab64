"""CNF formulas, alone and in batches. No list is padded, so memory follows the literals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


@dataclass(frozen=True)
class Formula:
    """A formula exactly as it was read."""

    variables: int  # as declared; some may never occur
    literals: NDArray[np.int32]  # signed, as in DIMACS, clause after clause
    sizes: NDArray[np.int32]  # of the clauses

    @property
    def size(self) -> int:
        return 1 + len(self.literals) + len(self.sizes)

    def is_satisfied_by(self, model: NDArray[np.int32]) -> bool:
        """`model` has v or -v for each variable v in order."""
        true = model[np.abs(self.literals) - 1] == self.literals
        clause = np.repeat(np.arange(len(self.sizes)), self.sizes)
        return bool(np.bincount(clause[true], minlength=len(self.sizes)).all())


@dataclass(frozen=True)
class Lists:
    """Lists of whole numbers, end to end, in one run of lists for each formula."""

    first: Tensor  # int64 [formulas + 1]: where each formula's lists begin
    starts: Tensor  # int64 [lists + 1]: where each list begins
    items: Tensor  # int32

    def counts(self, formula: Tensor) -> Tensor:
        return self.first[formula + 1] - self.first[formula]

    def gather(self, formula: Tensor, number: Tensor) -> tuple[Tensor, Tensor]:
        """The items of list `number` of each `formula`, after which request each answers."""
        which = self.first[formula] + number
        request, place = ranges(self.starts[which + 1] - self.starts[which])
        return request, self.items[self.starts[which][request] + place].long()

    def in_rows(self, formula: Tensor, numbers: Tensor, width: int) -> tuple[Tensor, Tensor]:
        """As `gather`, for `numbers` [rows, any] and in a fixed shape, so nothing is read back.

        A row's lists are put end to end, and padded to `width` with -1. Number -1 is an empty list.
        Returns the column of `numbers` that each item answers, and the items.
        """
        named = numbers >= 0
        which = (self.first[formula][:, None] + numbers) * named
        stops = self.starts[which + named]
        ends = (stops - self.starts[which]).cumsum(1)
        if ends.is_cpu:  # only a CPU can see how little is needed without a stall
            width = min(width, max(1, int(ends.max())))
        place = torch.arange(width, device=numbers.device).repeat(len(numbers), 1)
        column = torch.searchsorted(ends, place, right=True).clamp_(max=numbers.shape[1] - 1)
        real = place < ends[:, -1:]
        at = ((stops - ends).gather(1, column) + place) * real
        return column, torch.where(real, self.items[at].long() if len(self.items) else at, -1)


@dataclass(frozen=True)
class Formulas:
    """A batch. Rows that search one formula share its lists.

    The variables that occur in a formula are numbered from 0, and literal 2v is v, 2v + 1 not v.
    """

    formula: Tensor  # int64 [rows]
    sources: tuple[Formula, ...]
    names: Lists  # one list for each formula: its variables' numbers in the file
    given: Lists  # the clauses as read, for the verifier
    clauses: Lists  # the same without tautologies and repeated literals, for the search
    occurrences: Lists  # for each literal, which of `clauses` hold it
    has_empty_clause: Tensor  # bool [formulas]: has an empty clause, which no flip can satisfy
    longest_clause: int
    reach: int  # at least the occurrences of any one clause's literals, or of their negations

    def __len__(self) -> int:
        return len(self.formula)

    @property
    def device(self) -> torch.device:
        return self.formula.device

    @property
    def variable_counts(self) -> Tensor:
        """int64 [rows]: the variables that occur."""
        return self.occurrences.counts(self.formula) // 2

    def model(self, row: int, assignment: Tensor) -> NDArray[np.int32]:
        """A row's assignment as DIMACS literals. Variables that never occur are false."""
        formula = self.formula[row : row + 1]
        names = self.names.gather(formula, torch.zeros_like(formula))[1]
        model = -np.arange(1, self.sources[int(formula)].variables + 1, dtype=np.int32)
        model[(names[assignment[: len(names)].bool()] - 1).cpu().numpy()] *= -1
        return model


def ranges(counts: Tensor) -> tuple[Tensor, Tensor]:
    """For counts [2, 3]: the owners [0, 0, 1, 1, 1], and the places [0, 1, 0, 1, 2]."""
    owner = torch.repeat_interleave(counts)
    return owner, torch.arange(len(owner), device=counts.device) - (counts.cumsum(0) - counts)[
        owner
    ]


def true_counts(lists: Lists, formula: Tensor, assignment: Tensor) -> Tensor:
    """int32 [rows, clauses]: each clause's true literals, counted afresh; 1 past the last."""
    counts = lists.counts(formula)
    row, clause = ranges(counts)
    request, literal = lists.gather(formula[row], clause)
    true = assignment[row[request], literal >> 1] != (literal & 1)
    result = assignment.new_ones(len(formula), max(1, int(counts.max())), dtype=torch.int32)
    result[row, clause] = result.new_zeros(len(row)).index_add_(0, request, true.int())
    return result


def collate(sources: Sequence[Formula], device: torch.device) -> Formulas:
    """All formulas are indexed together, by a few sorts over the batch's literals."""
    count = len(sources)
    signed = np.concatenate([one.literals for one in sources]).astype(np.int64)
    sizes = np.concatenate([one.sizes for one in sources])
    owner = np.repeat(np.arange(count), [len(one.sizes) for one in sources])  # of each clause
    clause = np.repeat(np.arange(len(sizes)), sizes)  # of each literal

    used, variable = np.unique(owner[clause] << 32 | np.abs(signed), return_inverse=True)
    variables = np.bincount(used >> 32, minlength=count)
    batch_literal = 2 * variable + (signed < 0)
    literal = batch_literal - 2 * _starts(variables)[owner[clause]]

    pairs, kept = np.unique(clause << 32 | literal, return_index=True)
    tautology = np.zeros(len(sizes), bool)
    tautology[pairs[1:][pairs[1:] >> 1 == pairs[:-1] >> 1] >> 32] = True
    kept = np.sort(kept[~tautology[pairs >> 32]])
    clauses = np.bincount(owner[~tautology], minlength=count)
    renumbered = np.cumsum(~tautology) - 1 - _starts(clauses)[owner]
    by_literal = kept[np.argsort(batch_literal[kept], kind="stable")]

    occurrences = np.bincount(batch_literal[kept], minlength=2 * len(used))
    lengths = np.bincount(clause[kept], minlength=len(sizes))[~tautology]
    reaches = np.bincount(clause[kept], occurrences.reshape(-1, 2).max(1)[variable[kept]])

    def lists(per_formula: NDArray, lengths: NDArray, items: NDArray) -> Lists:
        parts = _starts(per_formula), _starts(lengths), items.astype(np.int32)
        return Lists(*(torch.from_numpy(part).to(device) for part in parts))

    return Formulas(
        formula=torch.arange(count, device=device),
        sources=tuple(sources),
        names=lists(np.ones(count, np.int64), variables, used & 0xFFFFFFFF),
        given=lists(np.bincount(owner, minlength=count), sizes, literal),
        clauses=lists(clauses, lengths, literal[kept]),
        occurrences=lists(2 * variables, occurrences, renumbered[clause[by_literal]]),
        has_empty_clause=torch.from_numpy(np.bincount(owner[sizes == 0], minlength=count) > 0).to(
            device
        ),
        longest_clause=int(lengths.max(initial=1)),
        reach=int(reaches.max(initial=1)),
    )


def _starts(lengths: NDArray) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
