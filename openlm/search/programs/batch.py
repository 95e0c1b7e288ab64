"""A batch of programs."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from openlm.core.errors import InputError
from openlm.kernels.programs.rows import Encoding
from openlm.problems.mixed.zero_one import ZeroOne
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

    def binary_program(self, number: int) -> tuple[BinaryProgram, Encoding]:
        """One of the sources, for a solver that proves things about it."""
        return self.sources[number], self.encodings[number]


@dataclass(frozen=True)
class MixedBatch(ProgramBatch):
    """Its sources are of the class `Request`, and each makes its encoding if it is asked for."""

    encodings: tuple[Encoding, ...] = ()

    def encodings_by_row(self) -> list[Encoding]:
        return [request.zero_one().encoding for request in self.sources_by_row()]

    def binary_program(self, number: int) -> tuple[BinaryProgram, Encoding]:
        form = self.sources[number].form
        if not isinstance(form, ZeroOne) or not form.is_exact:
            raise InputError("this solver takes only variables of 0 or 1: use the policy, or highs")
        return form.program, form.encoding
