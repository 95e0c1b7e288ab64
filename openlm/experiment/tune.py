"""Tuning a search policy on a user's instances, and keeping it only if it proves better."""

import copy
import logging
import math
import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import cast

import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from openlm.core import clock, stop
from openlm.core.abilities import FileFormat
from openlm.core.anytime import Anytime
from openlm.core.batch import Batch, Context
from openlm.core.budget import Budget
from openlm.core.errors import InputError
from openlm.core.network import Network
from openlm.core.noise import Noise
from openlm.core.problem import Record
from openlm.core.task import Task
from openlm.experiment.setup import Setup
from openlm.learn.cmaes import CMAES
from openlm.networks.additive import Additive
from openlm.networks.terms import Terms
from openlm.rollout.episodes import score_population
from openlm.rollout.population import Population, trained_weights
from openlm.runs import finding

log = logging.getLogger(__name__)

FEWEST_INSTANCES = 3
_FEWEST_TO_SHOW = 5  # held-out instances, with which the sign test can pass
_PREPARING, _COMPARING = 0.08, 0.18  # of the time; preparing often needs none of its share
_POPULATION = 12
_GENERATIONS = 120  # that the searches' length is fitted to
_LONGER_TO_COMPARE = 4  # a policy that gains only on short searches is no gain
_MOST_SEARCHES = 64  # of each network in one generation
_SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Comparison:
    """Of both policies on the held-out instances, in searches with the same random numbers.

    Searches of one instance are not independent evidence, so each instance counts once.
    """

    gains: Tensor  # float64 [instances]: by how much the tuned policy's mean score is higher
    searches: int  # of each policy

    @property
    def wins(self) -> int:
        return int((self.gains > 0).sum())

    @property
    def losses(self) -> int:
        return int((self.gains < 0).sum())

    @property
    def p_value(self) -> float:
        """Of the one-sided sign test."""
        from scipy.stats import binomtest  # it is slow to import

        decided = self.wins + self.losses
        return (
            float(binomtest(self.wins, decided, alternative="greater").pvalue) if decided else 1.0
        )

    @property
    def is_better(self) -> bool:
        """Many small wins do not make up for a few searches that fail."""
        return self.p_value < _SIGNIFICANCE and bool(self.gains.mean() > 0)


@dataclass(frozen=True)
class Tuned:
    start: Setup
    candidate: Network
    work: str  # what was done, as a sentence or two
    comparison: Comparison | None  # None if a signal came first


def tune(
    setup: Setup,
    records: Sequence[Record],
    budget: Budget,
    on_progress: Callable[[str], None] = lambda note: None,
    is_final: bool = True,
) -> Tuned:
    """Evolve the policy with CMA-ES on most of the `records`, and compare it on the others.

    Unless it `is_final`, the comparison need not be able to prove anything.
    """
    held_out = range(count_held_out(len(records)) if is_final else max(1, len(records) // 3))
    seconds = max(0.0, budget.seconds_left)
    start = policy_for_most(setup, records)
    candidate = copy.deepcopy(cast(Network, start.network)).requires_grad_()
    objective = CMAES(_POPULATION, 0.25 if isinstance(candidate, Terms | Additive) else 0.05)
    objective.setup(start.task, candidate)

    on_progress("preparing")
    records = random.Random(setup.seed).sample(list(records), len(records))
    instances = _Instances(start, records, _PREPARING * seconds)
    training = range(len(held_out), len(records))
    generation_seconds = max(0.0, budget.seconds_left - _COMPARING * seconds) / _GENERATIONS
    search_seconds = generation_seconds * min(torch.get_num_threads(), _POPULATION) / _POPULATION
    effort = _effort_that_takes(search_seconds, start, instances.batch(training[:1], 0))

    context = Context(_with_effort(start.task, effort), candidate, sample=True)
    searches = 1
    done = generations = 0
    while budget.seconds_left > _COMPARING * seconds and not stop.requested():
        started = clock.now()
        numbers = [training[(done + n) % len(training)] for n in range(searches)]
        objective(context, instances.batch(numbers, done))
        done += searches
        generations += 1
        on_progress(f"generation {generations}")
        # Searches that end early, at a solution, leave time for more instances.
        fitting = searches * generation_seconds / max(clock.now() - started, 1e-6)
        searches = max(1, min(round(fitting), 2 * searches, _MOST_SEARCHES))

    on_progress("comparing")
    longer = replace(context, task=_with_effort(start.task, _LONGER_TO_COMPARE * effort))
    comparison = _compare(longer, cast(Network, start.network), instances, held_out, budget)
    candidate.requires_grad_(False)
    work = f"{generations} generations, on searches of up to {search_seconds:.2g} s."
    return Tuned(start, candidate, work, comparison)


def count_held_out(instances: int) -> int:
    """Half of a few instances, a quarter of many, and if at all possible, enough for the test."""
    if instances < FEWEST_INSTANCES:
        raise InputError(
            f"tuning needs at least {FEWEST_INSTANCES} instances, since some are held out to judge "
            f"the result, and there are {instances}"
        )
    enough = _FEWEST_TO_SHOW if instances >= _FEWEST_TO_SHOW + 2 else 0
    if not enough:
        log.warning("No gain can be shown with fewer than %d instances", _FEWEST_TO_SHOW + 2)
    return max(enough, min(8, instances // 2), instances // 4)


def policy_for_most(setup: Setup, records: Sequence[Record]) -> Setup:
    if setup.bundled is None:
        return setup
    suited = Counter(finding.bundled_for(setup.task, record) for record in records)
    return setup.with_bundled(suited.most_common(1)[0][0])


def _with_effort(task: Task, effort: float) -> Task:
    return cast(Task, cast(Anytime, task).with_training_effort(effort))


class _Instances:
    """The records, as the task has prepared them for tuning."""

    def __init__(self, setup: Setup, records: Sequence[Record], seconds: float) -> None:
        self._setup, task = setup, cast(Anytime, setup.task)
        self._records = [
            task.record_to_tune_on(one, Budget(seconds / len(records)), setup) for one in records
        ]

    def batch(self, numbers: Sequence[int], first_draw: int) -> Batch:
        device = self._setup.device
        distinct = sorted(set(numbers))
        task = self._setup.task
        collated = cast(FileFormat, task).collate([self._records[n] for n in distinct], device)
        rows = torch.tensor([distinct.index(number) for number in numbers], device=device)
        draws = torch.arange(first_draw, first_draw + len(numbers), device=device)
        return Batch(task.select(collated, rows), Noise.of(self._setup.seed, "tune", draws))


def _effort_that_takes(seconds: float, setup: Setup, batch: Batch) -> float:
    """From searches of the starting policy, each longer than the one before."""

    def timed(effort: float) -> float:
        context = Context(_with_effort(setup.task, effort), setup.network, sample=True)
        started = clock.now()
        score_population(context, [context.policy], batch)
        return clock.now() - started

    overhead = min(timed(0), timed(0))
    effort = 1e-4
    # An effort is a rough number of seconds, which bounds it where searches end early.
    while (taken := timed(effort) - overhead) < seconds / 3 and effort < 2 * seconds:
        effort *= 3
    return min(effort * seconds / max(taken, 1e-9), 5 * seconds)


def _compare(
    context: Context, start: Network, instances: _Instances, held_out: range, budget: Budget
) -> Comparison | None:
    candidate = cast(Network, context.network)
    old = dict(start.named_parameters())
    weights = trained_weights(candidate)
    both: list[list[Tensor]] = [[old[name] for name in weights], list(weights.values())]
    pair = Population.like(candidate, torch.stack(list(map(parameters_to_vector, both))).detach())
    scores = []
    at_once = math.ceil(torch.get_num_threads() / 2)
    for done in count(0, at_once):
        if stop.requested():
            return None
        started = clock.now()
        numbers = [held_out[(done + n) % len(held_out)] for n in range(at_once)]
        scores.append(score_population(context, pair, instances.batch(numbers, -done - at_once)))
        if budget.seconds_left < clock.now() - started:
            break
    before, after = torch.cat(scores, 1).double().cpu()
    gains = [(after - before)[n :: len(held_out)].mean() for n in held_out[: len(before)]]
    return Comparison(torch.stack(gains), len(before))
