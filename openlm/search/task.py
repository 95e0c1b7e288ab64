"""A task on the search engine."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from openlm.core.abilities import FastRollout, FileFormat
from openlm.core.anytime import Answer, Runner
from openlm.core.budget import Budget
from openlm.core.network import Policy
from openlm.core.noise import Noise
from openlm.core.observation import Episodes, Observation
from openlm.core.overrides import defining_class
from openlm.core.problem import Line, Record
from openlm.core.result import Result
from openlm.core.task import Task
from openlm.kernels.weights import KernelWeights
from openlm.networks.mlp import is_plain_mlp
from openlm.problems.nogoods import NogoodProblem
from openlm.problems.search_settings import features_of
from openlm.search import engine, learning, policy_table, race, reference, weights
from openlm.search.problems import Answers, EngineAnswers, NogoodBatch, allowed_steps, options_of
from openlm.search.real_features import features
from openlm.search.reference import State
from openlm.search.tries import Verdicts, tries_of, violations_by_row
from openlm.search.weights import Tabulating

if TYPE_CHECKING:
    from torchmetrics import Metric


@dataclass(frozen=True)
class SearchTask(
    NogoodProblem,
    Tabulating,
    Task[NogoodBatch, State],
    FastRollout[NogoodBatch],
    FileFormat[NogoodBatch],
):
    """A problem of variables under constraints, which a learned local search solves.

    Define `name`, `instance`, `encode` and `violations`. An instance is any Python object. The
    fields are in docs/settings.md, and every other member here is one of `Task`, done for you.
    """

    rates = ("flips",)
    steps_per_reward: ClassVar[int] = 10
    samples_by_default = True
    ignores_padding = True

    @abstractmethod
    def instance(self, rng: np.random.Generator, length: int, density: float) -> object:
        """One instance of this `length` and `density`, with all its randomness from `rng`."""

    # Instances and batches.

    @property
    def network_shape(self) -> tuple[int, int]:
        # Named features are followed by one more input, which marks the choice to stay.
        return (self.features if isinstance(self.features, int) else len(self.features) + 1), 1

    def size(self, length: int, density: float) -> int:
        return 1 + length + round(4 * length * density)

    def generate(self, noise: Noise, length: int, density: float) -> NogoodBatch:
        generators = (np.random.default_rng(key % 2**64) for key in noise.keys.tolist())
        instances = [self.instance(rng, length, density) for rng in generators]
        return NogoodBatch.of(instances, self.encode, noise.keys.device)

    def collate(self, records: Sequence[Record], device: torch.device) -> NogoodBatch:
        return NogoodBatch.of([record.data for record in records], self.encode, device)

    def select(self, instances: NogoodBatch, rows: Tensor) -> NogoodBatch:
        return instances[rows]

    def for_training(self) -> Self:
        return replace(
            self, max_flips=self.train_flips, flips_per_variable=self.train_flips_per_variable
        )

    def attempts(self) -> int:
        return self.tries

    # The steps, as tensors. If you override one of these, they run in place of the kernels.

    def start(self, instances: NogoodBatch, noise: Noise) -> State:
        return reference.start(instances, options_of(self, instances), noise)

    def observe(self, instances: NogoodBatch, state: State) -> Observation:
        moves = reference.examine(instances, self.picks, self.stay, state)
        seen = features_of(self)
        if isinstance(seen, int):
            return Observation(features(moves, state, seen), moves.available)
        return Observation(policy_table.observed(seen, instances, moves, state), moves.available)

    def apply(self, instances: NogoodBatch, state: State, operator: Tensor) -> State:
        return reference.step(instances, self.picks, self.stay, state, operator)

    def running(self, instances: NogoodBatch, state: State) -> Tensor:
        return reference.running(instances, state)

    def step_limit(self, instances: NogoodBatch) -> Tensor:
        return instances.by_row(options_of(self, instances).limits)

    def answers(self, instances: NogoodBatch, state: State) -> EngineAnswers:
        return reference.answers(instances, state)

    def reward(self, instances: NogoodBatch, state: State) -> Tensor:
        limits = allowed_steps(self, instances)
        return learning.discounted_returns(
            state.steps, state.violated, limits, self.steps_per_reward
        )

    def rollout_score(self, instances: NogoodBatch, state: State) -> Tensor:
        if defining_class(type(self), "reward") is not SearchTask:
            return super().rollout_score(instances, state)  # the total of the user's own reward
        return learning.search_score(state.steps, state.best)

    # The kernels. They take a table over named features, or else a plain MLP.

    def rollout_path(self, requested: str, instances: NogoodBatch, sample: bool) -> str:
        super().rollout_path(requested, instances, sample)
        return "fused kernel" if requested == "auto" and sample else "step"

    def bypasses_forward(self, policy: Policy) -> bool:
        seen = features_of(self)
        if is_plain_mlp(policy) or isinstance(seen, int):
            return not is_plain_mlp(policy)
        return not policy_table.scores_moves_alone(seen, policy)

    def kernel_weights(self, network: Policy, device: torch.device) -> KernelWeights:
        """The `network` on `device`, as the kernel reads it."""
        return weights.for_nogoods(features_of(self), [network], device)

    def fast_rollout(
        self, policy: Policy, instances: NogoodBatch, noise: Noise, sample: bool
    ) -> Answers:
        return engine.search(instances, options_of(self, instances), [policy], noise)

    def explore(self, policy: Policy, instances: NogoodBatch, noise: Noise) -> Episodes:
        return learning.explore_in_kernel(self, policy, instances, noise, self.steps_per_reward)

    def score_population(
        self, policies: Sequence[Policy], instances: NogoodBatch, noise: Noise
    ) -> Tensor:
        return learning.score_in_kernel(self, policies, instances, noise)

    # Verdicts, metrics and predictions.

    def verify(self, instances: NogoodBatch, answers: Answers) -> Verdicts:
        violated = violations_by_row(self, instances, answers)
        steps = answers.steps.to(instances.device)
        return Verdicts(violated == 0, violated, steps, allowed_steps(self, instances))

    def metrics(self) -> dict[str, "Metric"]:
        from openlm.search import metrics  # torchmetrics is slow to import

        return super().metrics() | {
            "median_flips": metrics.MedianFlips(self.tries),
            "mean_unsatisfied": metrics.MeanUnsatisfied(),
            "flips": metrics.Flips(),
        }

    def predictions(
        self, instances: NogoodBatch, answers: Answers, verdicts: Verdicts
    ) -> Iterator[Line]:
        proofs = answers.proved_unsolvable
        for place, tries in enumerate(tries_of(self.tries, instances, answers, verdicts)):
            row = place * self.tries + tries.best
            yield tries.line(self, is_refuted=proofs is not None and bool(proofs[row]))

    # Within a budget.

    def answers_within(self, record: Record, budget: Budget, runner: Runner) -> Iterator[Answer]:
        if self.sees_progress and runner.makes_steps and budget.seconds is not None:
            return race.longer_and_longer(self, record, budget, runner)
        return super().answers_within(record, budget, runner)

    def best_answer(self, record: Record, result: Result) -> Answer:
        return race.winner(record, result)
