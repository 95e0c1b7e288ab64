"""A task on the search engine."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from openlm.core.abilities import FastRollout, FileFormat, Record
from openlm.core.anytime import Anytime
from openlm.core.network import Policy
from openlm.core.noise import Noise
from openlm.core.observation import Episodes, Observation
from openlm.core.overrides import defining_class
from openlm.core.problem import Line
from openlm.core.task import Task
from openlm.kernels.nogoods.indexing import Nogoods
from openlm.networks.mlp import is_plain_mlp
from openlm.problems.search_settings import (
    SearchSettings,
    allowed_steps,
    features_of,
    search_options,
)
from openlm.search import engine, learning, policy_table, reference
from openlm.search.features import features
from openlm.search.problems import Answers, EngineAnswers, NogoodBatch, Values
from openlm.search.race import Race
from openlm.search.reference import State
from openlm.search.tries import Verdicts, best_tries, count_violations

if TYPE_CHECKING:
    from torchmetrics import Metric


@dataclass(frozen=True)
class SearchTask(
    SearchSettings, Task[NogoodBatch, State], FastRollout[NogoodBatch], FileFormat[NogoodBatch]
):
    """A problem of variables under constraints, which a learned local search solves.

    Define `name`, `instance`, `encode` and `violations`. An instance is any Python object. The
    fields are in docs/settings.md, and every other member here is one of `Task`, done for you.
    """

    anytime_strategy: ClassVar[Anytime] = Race()  # how it spends a time limit on one instance
    policy_family = "search"
    rates = ("flips",)
    steps_per_reward: ClassVar[int] = 10
    samples_by_default = True
    ignores_padding = True

    @abstractmethod
    def instance(self, rng: np.random.Generator, length: int, density: float) -> object:
        """One instance of this `length` and `density`, with all its randomness from `rng`."""

    @abstractmethod
    def encode(self, instance: Any) -> Nogoods:
        """The combinations of values that the `instance` forbids."""

    @abstractmethod
    def violations(self, instance: Any, assignments: Values) -> NDArray[np.integer]:
        """[tries]: how many constraints each of `assignments` [tries, variables] violates.

        This is the verifier, so it reads the `instance` and never its encoding.
        """

    def line(self, instance: Any, values: Values, violated: int) -> Line:
        """An answer's own fields in the line of predictions for the `instance`.

        `values` is the best assignment that was found, and `violated` the verifier's count for it.
        """
        return {"assignment": values.tolist(), "unsatisfied": violated}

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
        return reference.start(instances, search_options(self, instances), noise)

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
        return search_options(self, instances).limits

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

    def fast_rollout(
        self, policy: Policy, instances: NogoodBatch, noise: Noise, sample: bool
    ) -> Answers:
        return engine.search(instances, search_options(self, instances), [policy], noise)

    def explore(self, policy: Policy, instances: NogoodBatch, noise: Noise) -> Episodes:
        return learning.explore_in_kernel(self, policy, instances, noise, self.steps_per_reward)

    def score_population(
        self, policies: Sequence[Policy], instances: NogoodBatch, noise: Noise
    ) -> Tensor:
        return learning.score_in_kernel(self, policies, instances, noise)

    # Verdicts, metrics and predictions.

    def verify(self, instances: NogoodBatch, answers: Answers) -> Verdicts:
        violated = count_violations(self.violations, instances, answers)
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
        has_won = verdicts.solved
        if instances.is_race and has_won.any():
            # Whether a slower try also got there before the race was stopped depends on the clock.
            has_won = has_won & (verdicts.steps == verdicts.steps[has_won].min())
        solved, steps = (x.view(-1, self.tries).tolist() for x in (has_won, verdicts.steps))
        bests = best_tries(self.tries, instances, answers, verdicts)
        for best, wins, counts in zip(bests, solved, steps, strict=True):
            proofs = answers.proved_unsolvable
            refuted = proofs is not None and bool(proofs[best.row])
            violated = int(verdicts.violated[best.row])
            yield {
                **self.line(instances.sources[best.problem], best.values, violated),
                "status": "solved" if any(wins) else "unsatisfiable" if refuted else "gave_up",
                # A try that gave up, or lost a race, has null for its flips.
                "flips": [count if won else None for won, count in zip(wins, counts, strict=True)],
            }
