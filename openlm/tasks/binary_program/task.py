"""Binary programs as a task."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import torch
from torch import Tensor

from openlm.core import clock
from openlm.core.abilities import FastRollout
from openlm.core.anytime import Answer
from openlm.core.batch import Batch
from openlm.core.errors import InputError, check_int
from openlm.core.network import Memory, Policy
from openlm.core.noise import Noise
from openlm.core.problem import Line, Record
from openlm.core.result import Result
from openlm.core.task import Task
from openlm.kernels.named_features import FeatureSet
from openlm.kernels.programs.controls import NUM_CONTROLS
from openlm.kernels.programs.rows import ProgramAnswer, score_of
from openlm.kernels.weights import KernelWeights
from openlm.problems.mixed.binary_problem import ProgramProblem
from openlm.problems.programs.families import FAMILIES, GROUPS
from openlm.problems.programs.settings import ProgramSettings, features_of, limits_of
from openlm.problems.programs.tries import Tries
from openlm.search import BinaryProgram, policy_table, weights
from openlm.search.programs.batch import ProgramBatch
from openlm.search.programs.plain import PlainSearch
from openlm.search.weights import Tabulating
from openlm.tasks.binary_program.verdicts import Verdicts, judge

if TYPE_CHECKING:
    from torchmetrics import Metric

    from openlm.kernels.programs.search import Search

Searches = list[PlainSearch]


@dataclass(frozen=True)
class BinaryPrograms(
    ProgramProblem, Tabulating, Task[ProgramBatch, Searches], FastRollout[ProgramBatch]
):
    """A generated program has about `length` variables."""

    name = "binary_program"
    headline = "cost"
    rates = ("flips",)
    samples_by_default = True
    samples_operators = False  # a step also draws rows and raises weights, as its network says
    ignores_padding = True
    batch_budget = 2**23

    # Instances and batches.

    @property
    def network_shape(self) -> tuple[int, int]:
        return len(self.features) + 1, 1 + NUM_CONTROLS

    @property
    def uses_density(self) -> bool:
        return False

    def check_size(self, length: int, density: float, prefix: str) -> None:
        check_int(f"{prefix}length (variables)", length, 8, 1_000_000)

    def size(self, length: int, density: float) -> int:
        return 50 * length

    def instance(self, rng: np.random.Generator, length: int) -> BinaryProgram:
        """One program of about `length` variables, with all its randomness from `rng`."""
        family = rng.choice(GROUPS[self.family]) if self.family in GROUPS else self.family
        return FAMILIES[family](rng, length)

    def generate(self, noise: Noise, length: int, density: float) -> ProgramBatch:
        generators = (np.random.default_rng(key % 2**64) for key in noise.keys.tolist())
        return ProgramBatch.of(
            [self.instance(rng, length) for rng in generators], noise.keys.device
        )

    def collate(self, records: Sequence[Record], device: torch.device) -> ProgramBatch:
        for record in records:
            self.check_has_start(record.data)
        return ProgramBatch.of([record.data for record in records], device)

    def select(self, instances: ProgramBatch, rows: Tensor) -> ProgramBatch:
        return instances[rows]

    def for_training(self) -> Self:
        return replace(self, max_work=self.train_work)

    def attempts(self) -> int:
        return self.tries or torch.get_num_threads()

    # The steps of the plain twin. If you override one of these, they run in place of the kernel.

    def start(self, instances: ProgramBatch, noise: Noise) -> Searches:
        keys = noise.keys.cpu()[:, None]
        encodings = instances.encodings_by_row()
        return [PlainSearch(one, Noise(key)) for one, key in zip(encodings, keys, strict=True)]

    def observe(self, instances: ProgramBatch, state: Searches) -> "_Decision":  # type: ignore[override]
        return _Decision(features_of(self), state, instances.device)

    def apply(self, instances: ProgramBatch, state: Searches, operator: Tensor) -> Searches:
        for search, variable in zip(state, operator.tolist(), strict=True):
            if not search.is_done:
                search.flip(variable)
        return state

    def running(self, instances: ProgramBatch, state: Searches) -> Tensor:
        return torch.tensor([not (instances.must_stop or one.is_done) for one in state])

    def step_limit(self, instances: ProgramBatch) -> int:
        steps = limits_of(self, instances.budget)[0]
        if steps is None and instances.budget is None:
            raise InputError("the step loop counts no work, so it needs task.max_flips")
        return 2**62 if steps is None else steps

    def answers(self, instances: ProgramBatch, state: Searches) -> list[ProgramAnswer]:
        return [ProgramAnswer(one.best_values, one.steps, one.is_done) for one in state]

    def rollout_score(self, instances: ProgramBatch, state: Searches) -> Tensor:
        penalties = (None if one.best_values is None else one.best_penalty for one in state)
        scores = list(map(score_of, penalties, (len(one.violated_hard) for one in state)))
        return torch.tensor(scores, dtype=torch.float64, device=instances.device)

    # The kernel.

    def rollout_path(self, requested: str, instances: ProgramBatch, sample: bool) -> str:
        super().rollout_path(requested, instances, sample)
        return "fused kernel" if requested == "auto" and sample else "step"

    def bypasses_forward(self, policy: Policy) -> bool:
        return not policy_table.scores_moves_alone(features_of(self), policy)

    def kernel_weights(self, network: Policy, device: torch.device) -> KernelWeights:
        return weights.for_programs(features_of(self), [network], device)

    def fast_rollout(
        self, policy: Policy, instances: ProgramBatch, noise: Noise, sample: bool
    ) -> list[ProgramAnswer]:
        """Rows that have a time limit share one run of all the operators, which has all cores."""
        if (budget := instances.budget) is not None and self.shares_time(budget):
            encoding = next(iter(instances.encodings), None)
            if request := self.request_for(instances.sources[0], encoding):
                weights, key = self.kernel_weights(policy, instances.device), noise.keys[:1].cpu()
                return [self.by_all_operators(request, weights, key.numpy(), budget)] * len(
                    instances
                )
        return [one.answer() for one in search_in_kernel(self, [policy], instances, noise)]

    def score_population(
        self, policies: Sequence[Policy], instances: ProgramBatch, noise: Noise
    ) -> Tensor:
        rows = torch.arange(len(instances), device=instances.device).repeat(len(policies))
        searches = search_in_kernel(self, policies, instances[rows], noise.select(rows))
        scores = [one.score() for one in searches]
        return torch.tensor(scores, dtype=torch.float64).view(len(policies), -1)

    # Verdicts, metrics and predictions.

    def verify(self, instances: ProgramBatch, answers: Sequence[ProgramAnswer]) -> Verdicts:
        return judge(instances, answers)

    def metrics(self) -> dict[str, "Metric"]:
        from openlm.tasks.binary_program.metrics import all_metrics  # torchmetrics is slow

        return all_metrics()

    def predictions(
        self, instances: ProgramBatch, answers: Sequence[ProgramAnswer], verdicts: Verdicts
    ) -> Iterator[Line]:
        count = self.attempts()
        for first, program in list(enumerate(instances.sources_by_row()))[::count]:
            rows = slice(first, first + count)
            yield Tries(program, answers[rows], verdicts.exact_costs[rows]).line()

    def best_answer(self, record: Record, result: Result) -> Answer:
        programs, costs = result.batch.instances, result.verdicts.exact_costs
        best = Tries(record.data, result.answers, costs).best
        line, row = next(result.lines()), slice(best, best + 1)
        if len(programs) > 1:
            task, answers = replace(self, tries=1), result.answers[row]
            batch = Batch(programs[row], result.batch.noise.select(row), result.batch.ids)
            verdicts = task.verify(batch.instances, answers)
            result = replace(result, task=task, batch=batch, answers=answers, verdicts=verdicts)
        return Answer(line, costs[best] is not None, record, costs[best], result=result)


def search_in_kernel(
    task: ProgramSettings, policies: Sequence[Policy], programs: ProgramBatch, noise: Noise
) -> list["Search"]:
    with clock.untimed():  # Numba is slow to import
        from openlm.search.programs.engine import search

    limits = [limits_of(task, programs.budget)] * len(programs)
    return search(programs, features_of(task), policies, noise, limits)


@dataclass(frozen=True)
class _Decision:
    """In place of an observation, since the network also says how many moves it is offered."""

    features: FeatureSet
    searches: Searches
    device: torch.device

    def decide(self, policy: Policy, memory: Memory, uniform: Tensor | None) -> tuple[Tensor, None]:
        draws = [None] * len(self.searches) if uniform is None else uniform[:, None]
        variables = [
            0 if search.is_done else search.decide(self.features, policy, draw, self.device)
            for search, draw in zip(self.searches, draws, strict=True)
        ]
        return torch.tensor(variables), None
