"""SAT behind the task interface."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from openlm.core import task as base
from openlm.core.errors import InputError, check_int, check_number, missing_extra
from openlm.core.noise import Noise
from openlm.core.task import Episodes, Examples, Observation, Policy, Record, Task
from openlm.networks.mlp import PolicyNetwork
from openlm.tasks.sat import dimacs, search
from openlm.tasks.sat.features import FEATURES, features
from openlm.tasks.sat.formulas import Formulas, collate, ranges, true_counts
from openlm.tasks.sat.generator import MAX_GENERATED_VARIABLES, satisfiable_formula
from openlm.tasks.sat.search import Answers, State

if TYPE_CHECKING:
    from torchmetrics import Metric

log = logging.getLogger(__name__)

MAX_FLIPS = 2**36 - 1  # the kernel packs a flip's number into 36 bits
_HORIZON = 25  # flips over which a reward fades by a factor of e
_LEFTOVER = 0.05


@dataclass(frozen=True)
class Verdicts(base.Verdicts):
    flips: Tensor  # int64 [rows]


@dataclass(frozen=True)
class SAT(Task[Formulas, State]):
    """A generated formula has `length` variables, and `density` clauses for each."""

    tries: int = 25
    max_flips: int = 100_000
    train_flips: int = 400

    name = "sat"
    file_suffixes = dimacs.SUFFIXES
    rates = ("flips",)
    steps_per_part = 10

    def __post_init__(self) -> None:
        check_int("task.tries", self.tries, 1, 100_000)
        check_int("task.max_flips", self.max_flips, 0, MAX_FLIPS)
        check_int("task.train_flips", self.train_flips, 1, 1_000_000)

    @property
    def network_shape(self) -> tuple[int, int]:
        return FEATURES, 1

    def check_size(self, length: int, density: float, prefix: str) -> None:
        check_int(f"{prefix}length (variables)", length, 3, MAX_GENERATED_VARIABLES)
        check_number(f"{prefix}density (clauses per variable)", density, 0, 10)

    def size(self, length: int, density: float) -> int:
        return 1 + 4 * round(length * density)

    def generate(self, noise: Noise, length: int, density: float) -> Formulas:
        clauses = round(length * density)
        sources = [satisfiable_formula(key, length, clauses) for key in noise.keys.tolist()]
        return collate(sources, noise.keys.device)

    def select(self, instances: Formulas, rows: Tensor) -> Formulas:
        return replace(instances, formula=instances.formula[rows])

    def start(self, instances: Formulas, noise: Noise) -> State:
        return search.start(instances, noise)

    def observe(self, instances: Formulas, state: State) -> Observation:
        candidates = search.examine(instances, state)
        return Observation(features(candidates, state), candidates.available)

    def apply(self, instances: Formulas, state: State, operator: Tensor) -> State:
        return search.flip(instances, state, operator)

    def running(self, instances: Formulas, state: State) -> Tensor:
        return state.running

    def step_limit(self, instances: Formulas) -> int:
        return self.max_flips

    def answers(self, instances: Formulas, state: State) -> Answers:
        return Answers(state.assignment, state.flips, state.unsatisfied)

    def verify(self, instances: Formulas, answers: Answers) -> Verdicts:
        counts = true_counts(instances.given, instances.formula, answers.assignment)
        return Verdicts((counts > 0).all(1), answers.flips)

    def for_training(self) -> "SAT":
        return replace(self, max_flips=self.train_flips)

    def reward(self, instances: Formulas, state: State) -> Tensor:
        return self._returns(self.answers(instances, state))

    def _returns(self, answers: Answers) -> Tensor:
        """1 for a solution, discounted by the flips from each part's start to the end.

        A flip has next to no bearing on what happens a hundred flips later, so the discount takes
        most of the noise out of the gradient. The small cost of clauses left over ranks failed
        tries, and so starts learning while none succeeds.
        """
        starts = torch.arange(0, self.max_flips, self.steps_per_part, device=answers.flips.device)
        left = answers.flips[:, None] - starts
        outcome = (answers.unsatisfied == 0).float() - _LEFTOVER * answers.unsatisfied.log1p()
        return torch.where(left > 0, outcome[:, None] * (-left / _HORIZON).exp(), torch.nan)

    def explore(self, policy: Policy, instances: Formulas, noise: Noise) -> Episodes:
        from openlm.tasks.sat import fused

        answers, seen, chosen = fused.search_and_record(
            instances, _network(policy), noise, self.max_flips
        )

        def credit(advantages: Tensor) -> Examples:
            row, step = ranges(answers.flips)
            weights = advantages[row, step // self.steps_per_part, None]
            return Examples(seen, one_hot(chosen, seen.features.shape[1]) * weights)

        return Episodes(self._returns(answers), credit)

    def rollout_path(self, requested: str, instances: Formulas, sample: bool) -> str:
        super().rollout_path(requested, instances, sample)
        fusable = requested == "auto" and sample and instances.formula.is_cpu
        return "fused kernel" if fusable and _has_numba() else "step"

    def fast_rollout(
        self, policy: Policy, instances: Formulas, noise: Noise, sample: bool
    ) -> Answers:
        from openlm.tasks.sat import fused

        return fused.search(instances, _network(policy), noise, self.max_flips)

    def for_warm_up(self) -> "SAT":
        return replace(self, max_flips=1)

    def attempts(self) -> int:
        return self.tries

    def metrics(self) -> dict[str, "Metric"]:
        from openlm.tasks.sat import metrics  # torchmetrics is slow to import

        median = metrics.MedianFlips(self.tries, self.max_flips)
        return {**super().metrics(), "median_flips": median, "flips": metrics.Flips()}

    def predictions(
        self, instances: Formulas, answers: Answers, verdicts: Verdicts
    ) -> Iterator[dict[str, Any]]:
        """The first solved try's assignment, and every try's flips: null where it gave up."""
        solved, flips = (x.view(-1, self.tries).tolist() for x in (verdicts.solved, verdicts.flips))
        for number, (wins, counts) in enumerate(zip(solved, flips, strict=True)):
            model = None
            if any(wins):
                row = number * self.tries + wins.index(True)
                model = instances.model(row, answers.assignment[row]).tolist()
            yield {
                "assignment": model,
                "status": "solved" if any(wins) else "gave_up",
                "flips": [count if won else None for won, count in zip(wins, counts, strict=True)],
            }

    def read(self, path: Path) -> Iterator[Record]:
        formula = dimacs.read_dimacs(path)
        yield Record(path.name, formula.size, formula)

    def collate(self, records: Sequence[Record], device: torch.device) -> Formulas:
        return collate([record.data for record in records], device)


def _network(policy: Policy) -> PolicyNetwork:
    if not isinstance(policy, PolicyNetwork):
        raise InputError("the fused kernel runs OpenLM's own network only: use rollout=step")
    return policy


@cache
def _has_numba() -> bool:
    found = find_spec("numba") is not None
    if not found:
        log.warning(missing_extra("sat", "the search is many times slower without numba"))
    return found
