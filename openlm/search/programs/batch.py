"""A batch of binary programs."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from openlm.kernels.programs.rows import Encoding
from openlm.problems.programs.encoding import encode
from openlm.problems.programs.program import BinaryProgram
from openlm.search.batch import SearchBatch


@dataclass(frozen=True)
class ProgramBatch(SearchBatch):
    """A budget takes the place of the task's limits."""

    encodings: tuple[Encoding, ...]

    @classmethod
    def of(cls, programs: Sequence[BinaryProgram], device: torch.device) -> "ProgramBatch":
        numbers = torch.arange(len(programs), device=device)
        return cls(numbers, tuple(programs), tuple(map(encode, programs)))

    def encodings_by_row(self) -> list[Encoding]:
        return [self.encodings[number] for number in self.problem.tolist()]
