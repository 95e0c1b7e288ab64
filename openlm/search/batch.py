"""The instances of a search as a batch. No list is padded, and rows share their instances."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import torch
from torch import Tensor

from openlm.core.budget import Budget


@dataclass(frozen=True)
class SearchBatch:
    problem: Tensor  # int64 [rows]: each row's place in `sources`
    sources: tuple[Any, ...]  # the instances as they were read or generated, for the verifier
    # The budget of the solver's context, if the rows race. It is here too, since the methods of a
    # task get the instances and no context.
    budget: Budget | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.problem)

    def __getitem__(self, rows: Tensor | slice) -> Self:
        return replace(self, problem=self.problem[rows].view(-1))

    @property
    def must_stop(self) -> bool:
        return self.budget is not None and self.budget.is_spent

    @property
    def device(self) -> torch.device:
        return self.problem.device

    def by_row(self, per_problem: Sequence[int]) -> Tensor:
        return torch.tensor(per_problem, device=self.device)[self.problem]

    def sources_by_row(self) -> list[Any]:
        return [self.sources[number] for number in self.problem.tolist()]
