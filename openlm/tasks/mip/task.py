"""Mixed-integer programs as a task."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch

from openlm.core.anytime import Answer
from openlm.core.budget import Budget
from openlm.core.network import Policy
from openlm.core.noise import Noise
from openlm.core.problem import Line, Record
from openlm.core.result import Result
from openlm.kernels.programs.rows import ProgramAnswer
from openlm.problems.mixed.families import FAMILIES
from openlm.problems.mixed.problem import MixedProblem
from openlm.problems.mixed.program import MixedIntegerProgram
from openlm.problems.mixed.request import Request
from openlm.search.programs.batch import MixedBatch, ProgramBatch
from openlm.tasks.binary_program.task import BinaryPrograms
from openlm.tasks.binary_program.verdicts import Verdicts


@dataclass(frozen=True)
class MixedPrograms(MixedProblem, BinaryPrograms):
    """A generated program has about `length` variables. The policy is that of the local search."""

    name = "mip"

    def instance(self, rng: np.random.Generator, length: int) -> MixedIntegerProgram:  # type: ignore[override]
        """One program of about `length` variables, with all its randomness from `rng`."""
        return FAMILIES[self.family](rng, length)

    def generate(self, noise: Noise, length: int, density: float) -> MixedBatch:
        generators = (np.random.default_rng(key % 2**64) for key in noise.keys.tolist())
        requests = [Request(self.instance(rng, length)) for rng in generators]
        return self._batch_of(requests, noise.keys.device)

    def collate(self, records: Sequence[Record], device: torch.device) -> MixedBatch:
        return self._batch_of([record.data for record in records], device)

    def _batch_of(self, requests: list[Request], device: torch.device) -> MixedBatch:
        for request in requests:
            self.check_has_start(request)
        return MixedBatch(torch.arange(len(requests), device=device), tuple(requests))

    def for_training(self) -> Self:
        return replace(super().for_training(), seconds=None)

    def fast_rollout(
        self, policy: Policy, instances: ProgramBatch, noise: Noise, sample: bool
    ) -> list[ProgramAnswer]:
        """In a batch, each try has all the operators for `seconds`."""
        if instances.budget is not None or self.seconds is None or self.chooser == "none":
            return super().fast_rollout(policy, instances, noise, sample)
        weights, keys = self.kernel_weights(policy, instances.device), noise.keys.cpu().numpy()
        return [
            self.by_all_operators(
                request, weights, keys[[row]], Budget(self.seconds, self.max_flips)
            )
            for row, request in enumerate(instances.sources_by_row())
        ]

    def verify(self, instances: ProgramBatch, answers: Sequence[ProgramAnswer]) -> Verdicts:
        return super().verify(instances, _as_given(instances, answers))

    def predictions(
        self, instances: ProgramBatch, answers: Sequence[ProgramAnswer], verdicts: Verdicts
    ) -> Iterator[Line]:
        return super().predictions(instances, _as_given(instances, answers), verdicts)

    def best_answer(self, record: Record, result: Result) -> Answer:
        answers = _as_given(result.batch.instances, result.answers)
        return super().best_answer(record, replace(result, answers=answers))


def _as_given(instances: ProgramBatch, answers: Sequence[ProgramAnswer]) -> list[ProgramAnswer]:
    """An answer without notes is from a solver of binary programs, and so to the 0-1 form."""
    pairs = zip(instances.sources_by_row(), answers, strict=True)
    return [one if one.notes else request.from_zero_one(one) for request, one in pairs]
