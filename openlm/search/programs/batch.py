"""A batch of binary programs, and what a solver makes of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from openlm.core.budget import Budget
from openlm.problems.programs.encoding import Encoding, encode
from openlm.problems.programs.program import Assignment, BinaryProgram, Cost


@dataclass(frozen=True)
class ProgramBatch:
    """Several rows may search one program."""

    program: Tensor  # int64 [rows]: each row's place in `sources`
    sources: tuple[BinaryProgram, ...]
    encodings: tuple[Encoding, ...]
    budget: Budget | None = None  # if given, it takes the place of the task's limits
    on_solution: Callable[[Cost], None] = lambda cost: None  # called when a row has improved

    @classmethod
    def of(cls, programs: Sequence[BinaryProgram], device: torch.device) -> "ProgramBatch":
        numbers = torch.arange(len(programs), device=device)
        return cls(numbers, tuple(programs), tuple(map(encode, programs)))

    def __len__(self) -> int:
        return len(self.program)

    def __getitem__(self, rows: Tensor | slice) -> "ProgramBatch":
        return replace(self, program=self.program[rows].view(-1))

    @property
    def device(self) -> torch.device:
        return self.program.device

    def sources_by_row(self) -> list[BinaryProgram]:
        return [self.sources[number] for number in self.program.tolist()]

    def encodings_by_row(self) -> list[Encoding]:
        return [self.encodings[number] for number in self.program.tolist()]


@dataclass(frozen=True)
class ProgramAnswer:
    """What one try came to. A solver returns a list of these, with one for each row."""

    values: Assignment | None  # of its best solution
    steps: int = 0
    is_proved: bool = False  # that the solution is optimal, or without one, that there is none
    # The seconds of this try after which it had each better cost, as the solver reports it.
    improvements: list[tuple[float, Cost]] = field(default_factory=list)
