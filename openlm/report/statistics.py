"""Means with 95% intervals over seeds, and paired comparisons of solvers."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

import numpy as np
from scipy import stats

from openlm.report.runs import Run, group, swept_keys

_MOST_PAIRED = 4  # runs on one test set


@dataclass(frozen=True)
class Estimate:
    mean: float
    margin: float | None  # half of Student's 95% interval; None for a single value
    count: int

    @classmethod
    def of(cls, values: Sequence[float]) -> "Estimate":
        count = len(values)
        if count < 2:
            return cls(fmean(values), None, count)
        margin = stats.t.ppf(0.975, count - 1) * stats.sem(values)
        return cls(fmean(values), float(margin), count)

    @property
    def interval(self) -> tuple[float, float]:
        return self.mean - (self.margin or 0), self.mean + (self.margin or 0)


def over_seeds(points: Iterable[tuple[Run, float]]) -> Estimate:
    """Of runs that differ in their seed alone. Repeats of one seed count once."""
    by_seed = defaultdict(list)
    for run, value in points:
        by_seed[run.settings.get("seed")].append(value)
    return Estimate.of([fmean(values) for values in by_seed.values()])


def distinguishing_keys(runs: list[Run]) -> list[str]:
    return [key for key in swept_keys(runs) if key != "seed"]


def summaries(runs: list[Run]) -> Iterator[tuple[Run, Estimate]]:
    """For each combination of settings, one of its runs and its headline figure over seeds."""
    for own in complete_groups(runs):
        yield own[0], over_seeds((run, run.score or 0) for run in own)


def complete_groups(runs: list[Run]) -> list[list[Run]]:
    """The runs of each combination of settings, unless one of its seeds has failed to score."""
    keys = distinguishing_keys(runs)
    measured = (run for run in runs if run.figure in run.metrics)
    groups = group(measured, lambda run: (run.headline, *map(run.settings.get, keys)))
    return [own for own in groups.values() if all(run.score is not None for run in own)]


@dataclass(frozen=True)
class Pair:
    first: Run
    second: Run
    instances: int
    # Over instances, the first's headline figure less the second's. None if one of them has failed
    # where the other has not.
    difference: Estimate | None
    wins: int  # instances on which the first is better
    losses: int

    @property
    def p_value(self) -> float:
        """Of the two-sided sign test."""
        decided = self.wins + self.losses
        return float(stats.binomtest(self.wins, decided).pvalue) if decided else 1.0


def pairs(runs: list[Run]) -> Iterator[Pair]:
    """Evaluations of the same instances that differ in more than their seed.

    Of a few, every two are paired. Of more, each is paired with the best.
    """
    keys = distinguishing_keys(runs)
    usable = filter(question_of, runs)
    for own in group(usable, lambda run: (question_of(run), run.settings.get("seed"))).values():
        best = max(own, key=lambda run: run.scale.merit(run.score))
        chosen = [(best, run) for run in own] if len(own) > _MOST_PAIRED else combinations(own, 2)
        for first, second in chosen:
            if first.describe(keys) != second.describe(keys):
                yield pair_of(first, second)


def question_of(run: Run) -> Hashable:
    """Equal for evaluations of the very same instances, and None for any other run."""
    if not run.test_set or "headline" not in run.outcomes:
        return None
    return run.test_set, run.problem, run.headline, len(run.outcomes["headline"])


def pair_of(first: Run, second: Run) -> Pair:
    """An instance without a figure was not solved, which is a loss to any that has one."""
    figures = first.outcomes["headline"], second.outcomes["headline"]
    gaps = figures[0] - figures[1]
    lead = np.zeros(len(gaps))
    if not first.scale.is_share:
        shares = [np.isfinite(one).astype(float) for one in figures]
        if first.score is None or second.score is None:
            shares = [
                x.outcomes.get("solved_share", y)
                for x, y in zip((first, second), shares, strict=True)
            ]
        lead = shares[0] - shares[1]
    gaps[abs(gaps) <= 1e-12 * abs(figures[1])] = 0  # the same lengths, summed in another order
    better = np.where(lead == 0, -gaps if first.scale.higher_is_better is False else gaps, lead)
    known = gaps[np.isfinite(gaps)].tolist()
    difference = Estimate.of(known) if known and not lead.any() else None
    return Pair(
        first, second, len(gaps), difference, int((better > 0).sum()), int((better < 0).sum())
    )
