"""A task on the search engine."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from openlm.core import defaults
from openlm.core.abilities import FastRollout, FileFormat, Record
from openlm.core.errors import InputError
from openlm.core.network import Policy
from openlm.core.noise import Noise
from openlm.core.observation import Episodes, Examples, Observation
from openlm.core.overrides import defining_class
from openlm.core.settings import Setting, check_settings
from openlm.core.task import Task
from openlm.core.usage import EXPLORING, NETWORK_RUNS, SEARCHING, is_null
from openlm.networks.mlp import is_plain_mlp
from openlm.search import engine, reference
from openlm.search.feature_names import NUM_BASE_FEATURES, NUM_FEATURES
from openlm.search.features import features
from openlm.search.nogoods import Nogoods, index
from openlm.search.problems import MAX_FLIPS, Answers, IndexedProblems, Problems, SearchOptions
from openlm.search.reference import State
from openlm.search.slices import is_over

if TYPE_CHECKING:
    from torchmetrics import Metric

_HORIZON = 25  # steps over which a reward fades by a factor of e
_LEFTOVER = 0.05
_IF_REFUTED = 100  # steps for each variable: no solution exists, but a good assignment is wanted
_VERIFIED_AT_ONCE = 2**24  # tries x literals


@dataclass(frozen=True)
class Verdicts(defaults.Verdicts):
    """All are int64 [rows]."""

    violated: Tensor  # by the verifier, on the instance as it was given
    steps: Tensor
    limits: Tensor


@dataclass(frozen=True)
class SearchTask(Task[Problems, State], FastRollout, FileFormat):
    """Define `name`, `instance`, `encode` and `violations`. An instance is any Python object."""

    tries: Annotated[
        int,
        Setting(
            "The searches of each test instance.", low=1, high=100_000, used_only_when=(SEARCHING,)
        ),
    ] = 25
    max_flips: Annotated[
        int | None,
        Setting(
            "The most steps of a try. A stay counts as a step.",
            low=0,
            high=MAX_FLIPS,
            used_only_when=(SEARCHING,),
        ),
    ] = 100_000
    train_flips: Annotated[
        int | None,
        Setting(
            "The most steps of a search in training.",
            low=1,
            high=MAX_FLIPS,
            used_only_when=(EXPLORING,),
        ),
    ] = 400
    flips_per_variable: Annotated[
        int,
        Setting(
            "The most steps of a try, for each variable.",
            low=0,
            high=MAX_FLIPS,
            used_only_when=(SEARCHING, is_null("task.max_flips")),
        ),
    ] = 200
    train_flips_per_variable: Annotated[
        int,
        Setting(
            "The most steps of a search in training, for each variable.",
            low=1,
            high=MAX_FLIPS,
            used_only_when=(EXPLORING, is_null("task.train_flips")),
        ),
    ] = 50
    features: Annotated[
        int,
        Setting(
            "How many features of a move the policy sees: 12 or 24.",
            used_only_when=(NETWORK_RUNS,),
            shapes_policy=True,
        ),
    ] = NUM_FEATURES
    stay: Annotated[
        bool,
        Setting(
            "Whether making no move is a choice.",
            used_only_when=(NETWORK_RUNS,),
            shapes_policy=True,
        ),
    ] = True
    picks: Annotated[
        int,
        Setting(
            "The violated nogoods whose moves a step chooses among.",
            low=1,
            high=64,
            used_only_when=(NETWORK_RUNS,),
            shapes_policy=True,
        ),
    ] = 1

    cools: ClassVar[bool] = False  # whether the policy sees how much of its limit has gone
    policy_family = "search"
    rates = ("flips",)
    steps_per_reward = 10
    samples_by_default = ignores_padding = True

    def __post_init__(self) -> None:
        check_settings(self, "task")
        if self.features not in (NUM_BASE_FEATURES, NUM_FEATURES) or not isinstance(
            self.features, int
        ):
            allowed = f"{NUM_BASE_FEATURES} or {NUM_FEATURES}"
            raise InputError(f"task.features must be {allowed}, not {self.features!r}")

    @abstractmethod
    def instance(self, rng: np.random.Generator, length: int, density: float) -> Any:
        """One instance, with all its randomness from `rng`."""

    @abstractmethod
    def encode(self, instance: Any) -> Nogoods: ...

    @abstractmethod
    def violations(self, instance: Any, assignments: NDArray[np.int16]) -> NDArray[Any]:
        """[tries]: the constraints that each of `assignments` [tries, variables] violates.

        This is the verifier, so it reads the instance and never its encoding.
        """

    def owner_of(self, instance: Any) -> "SearchTask":
        """The task whose limits hold for this instance."""
        return self

    @property
    def network_shape(self) -> tuple[int, int]:
        return self.features, 1

    def size(self, length: int, density: float) -> int:
        return 1 + length + round(4 * length * density)

    def generate(self, noise: Noise, length: int, density: float) -> Problems:
        return self.batch_of(
            [self.instance_for(key, length, density) for key in noise.keys.tolist()],
            noise.keys.device,
        )

    def instance_for(self, key: int, length: int, density: float) -> Any:
        return self.instance(np.random.default_rng(key % 2**64), length, density)

    def collate(self, records: Sequence[Record], device: torch.device) -> Problems:
        return self.batch_of([record.data for record in records], device)

    def batch_of(self, instances: Sequence[Any], device: torch.device) -> Problems:
        indexed = IndexedProblems([index(self.encode(instance)) for instance in instances])
        return Problems(torch.arange(len(instances), device=device), tuple(instances), indexed)

    def select(self, instances: Problems, rows: Tensor) -> Problems:
        return instances[rows]

    def for_training(self) -> Any:
        return replace(
            self, max_flips=self.train_flips, flips_per_variable=self.train_flips_per_variable
        )

    def attempts(self) -> int:
        return self.tries

    def limits(self, problems: Problems) -> Tensor:
        """int64 [rows]: the steps that each search is allowed."""
        limits = []
        for instance, one in zip(problems.sources, problems.indexed.indexes, strict=True):
            own = self.owner_of(instance)
            limits.append(
                min(MAX_FLIPS, own.flips_per_variable * len(one.background))
                if own.max_flips is None
                else own.max_flips
            )
        return problems.by_row(limits)

    def plan(self, problems: Problems) -> SearchOptions:
        enough = [
            _IF_REFUTED * len(one.names) if one.refuted else MAX_FLIPS
            for one in problems.indexed.indexes
        ]
        limits = self.limits(problems).minimum(problems.by_row(enough))
        cools = problems.by_row([self.owner_of(instance).cools for instance in problems.sources])
        return SearchOptions(limits, limits * cools, self.features, self.stay, self.picks)

    # The tensor reference, behind the step loop.

    def start(self, instances: Problems, noise: Noise) -> State:
        return reference.start(instances, self.plan(instances), noise)

    def observe(self, instances: Problems, state: State) -> Observation:
        moves = reference.examine(instances, self.picks, self.stay, state)
        return Observation(features(moves, state, self.features), moves.available)

    def apply(self, instances: Problems, state: State, operator: Tensor) -> State:
        return reference.step(instances, self.picks, self.stay, state, operator)

    def running(self, instances: Problems, state: State) -> Tensor:
        running = state.running & (not is_over(instances))
        return running & (state.violated > 0).all() if instances.race else running

    def step_limit(self, instances: Problems) -> Tensor:
        return self.plan(instances).limits

    def answers(self, instances: Problems, state: State) -> Answers:
        return reference.answers(instances, state)

    def reward(self, instances: Problems, state: State) -> Tensor:
        return self._returns(state.steps, state.violated, self.limits(instances))

    def _returns(self, steps: Tensor, left: Tensor, limits: Tensor) -> Tensor:
        """1 for a solution, discounted by the steps from each reward's first step to the end.

        A step has next to no bearing on what happens a hundred steps later, so the discount takes
        most of the noise out of the gradient. The small cost of nogoods left over ranks failed
        tries, and so starts learning while none succeeds.
        """
        firsts = torch.arange(
            0, max(1, int(limits.max())), self.steps_per_reward, device=steps.device
        )
        to_go = steps[:, None] - firsts
        outcome = (left == 0).float() - _LEFTOVER * left.log1p()
        return torch.where(to_go > 0, outcome[:, None] * (-to_go / _HORIZON).exp(), torch.nan)

    def rollout_score(self, instances: Problems, state: State) -> Tensor:
        if defining_class(type(self), "reward") is not SearchTask:
            return super().rollout_score(instances, state)  # the total of the user's own reward
        return _score(state.steps, state.best)

    # The kernels.

    def rollout_path(self, requested: str, instances: Problems, sample: bool) -> str:
        super().rollout_path(requested, instances, sample)
        return "fused kernel" if requested == "auto" and sample else "step"

    def would_skip(self, policy: Policy) -> bool:
        return not is_plain_mlp(policy)

    def fast_rollout(self, policy: Any, instances: Problems, noise: Noise, sample: bool) -> Answers:
        return engine.search(instances, self.plan(instances), [policy], noise)

    def explore(self, policy: Any, instances: Problems, noise: Noise) -> Episodes:
        answers, observation, chosen = engine.search_and_record(
            instances, self.plan(instances), policy, noise
        )
        counts: Any = answers.steps, answers.best, answers.last
        steps, best, last = (x.to(instances.device) for x in counts)

        def credit(advantages: Tensor) -> Examples:
            row = torch.repeat_interleave(steps)
            step = torch.arange(len(row), device=row.device) - (steps.cumsum(0) - steps)[row]
            weights = advantages[row, self.reward_index(instances, step)]
            return Examples.of_choices(observation, chosen, weights, observation.features.shape[1])

        return Episodes(
            self._returns(steps, last, self.limits(instances)), credit, _score(steps, best)
        )

    def score_population(
        self, policies: Sequence[Any], instances: Problems, noise: Noise
    ) -> Tensor:
        rows = torch.arange(len(instances), device=instances.device).repeat(len(policies))
        answers: Any = engine.search(
            instances[rows], self.plan(instances[rows]), policies, noise.select(rows)
        )
        return _score(answers.steps, answers.best).view(len(policies), -1)

    # Verdicts, metrics and predictions.

    def verify(self, instances: Problems, answers: Answers) -> Verdicts:
        counts = np.zeros(len(instances), np.int64)
        assignments = answers.assignment.numpy()
        for number, rows in instances.groups():
            instance = instances.sources[number]
            one = instances.indexed.indexes[number]
            size = max(getattr(instance, "size", 0), len(one.literals))
            for some in np.array_split(
                rows, min(len(rows), 1 + len(rows) * size // _VERIFIED_AT_ONCE)
            ):
                counts[some] = self.violations(instance, assignments[some, : len(one.background)])
        violated = torch.from_numpy(counts).to(instances.device)
        return Verdicts(
            violated == 0, violated, answers.steps.to(instances.device), self.limits(instances)
        )

    def metrics(self) -> dict[str, "Metric"]:
        from openlm.search import metrics  # torchmetrics is slow to import

        return super().metrics() | {
            "median_flips": metrics.MedianFlips(self.tries),
            "mean_unsatisfied": metrics.MeanUnsatisfied(),
            "flips": metrics.Flips(),
        }

    def best_tries(
        self, instances: Problems, answers: Answers, verdicts: Any
    ) -> Iterator[tuple[Any, int, NDArray[np.int16]]]:
        """Each instance, with the row and values of its first best try. A race goes by steps."""
        order = (
            verdicts.violated * (MAX_FLIPS + 1) + verdicts.steps
            if instances.race
            else verdicts.violated
        )
        for number, best in enumerate(order.view(-1, self.tries).argmin(1).tolist()):
            row = number * self.tries + best
            problem = int(instances.problem[row])
            variables = len(instances.indexed.indexes[problem].background)
            yield instances.sources[problem], row, answers.assignment[row, :variables].numpy()

    def first_answer(self, instances: Problems, answers: Answers) -> tuple[Any, NDArray[np.int16]]:
        """The first instance and its best try, for a picture."""
        number = int(instances.problem[0])
        variables = len(instances.indexed.indexes[number].background)
        tries = answers.assignment[: self.tries, :variables].numpy()
        return instances.sources[number], tries[
            self.violations(instances.sources[number], tries).argmin()
        ]

    def predictions(
        self, instances: Problems, answers: Answers, verdicts: Any
    ) -> Iterator[dict[str, Any]]:
        """The best try's answer, and every try's flips: null where it gave up."""
        solved, steps = (x.view(-1, self.tries).tolist() for x in (verdicts.solved, verdicts.steps))
        for (instance, row, values), wins, counts in zip(
            self.best_tries(instances, answers, verdicts), solved, steps, strict=True
        ):
            refuted = answers.proved_unsolvable is not None and bool(answers.proved_unsolvable[row])
            yield {
                **self.line(instance, values, int(verdicts.violated[row])),
                "status": "solved" if any(wins) else "unsatisfiable" if refuted else "gave_up",
                "flips": [count if won else None for won, count in zip(wins, counts, strict=True)],
            }

    def line(self, instance: Any, values: NDArray[np.int16], violated: int) -> dict[str, Any]:
        """The answer's own fields in its line of predictions."""
        return {"assignment": values.tolist(), "unsatisfied": violated}


def _score(steps: Tensor, violated: Tensor) -> Tensor:
    """Any solution is better than none. Sooner is better, and so is leaving fewer nogoods."""
    return -(steps.double().log1p() + violated.double().log1p()).float()
