"""Means with 95% intervals over seeds, and paired comparisons of solvers."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean, stdev

import numpy as np
from scipy.special import bdtr, stdtrit

from openlm.report.runs import Run, group, swept_keys

_MOST_PAIRED = 12  # runs on one test set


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
        return cls(
            fmean(values),
            float(stdtrit(count - 1, 0.975)) * stdev(values) / math.sqrt(count),
            count,
        )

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
    keys = distinguishing_keys(runs)
    scored = (run for run in runs if run.score is not None)
    for own in group(scored, lambda run: (run.headline, *map(run.settings.get, keys))).values():
        yield own[0], over_seeds((run, run.score or 0) for run in own)


@dataclass(frozen=True)
class Pair:
    first: Run
    second: Run
    difference: Estimate  # over instances: the first's headline figure less the second's
    wins: int  # instances on which the first is better
    losses: int

    @property
    def p_value(self) -> float:
        """Of the two-sided sign test."""
        decided = self.wins + self.losses
        return (
            min(1.0, 2 * float(bdtr(min(self.wins, self.losses), decided, 0.5))) if decided else 1.0
        )


def pairs(runs: list[Run]) -> Iterator[Pair]:
    """Every two evaluations of the very same instances that differ in more than their seed."""
    keys = distinguishing_keys(runs)
    usable = (run for run in runs if run.test_set and "headline" in run.outcomes)
    sets = group(
        usable,
        lambda run: (
            run.test_set,
            run.problem,
            run.headline,
            len(run.outcomes["headline"]),
            run.settings.get("seed"),
        ),
    )
    for own in sets.values():
        many = len(own) > _MOST_PAIRED  # then each is compared with the first alone
        for first, second in ((own[0], run) for run in own[1:]) if many else combinations(own, 2):
            gaps = first.outcomes["headline"] - second.outcomes["headline"]
            gaps = gaps[np.isfinite(gaps)]
            if len(gaps) and first.describe(keys) != second.describe(keys):
                better = -gaps if first.scale.higher_is_better is False else gaps
                yield Pair(
                    first,
                    second,
                    Estimate.of(gaps.tolist()),
                    int((better > 0).sum()),
                    int((better < 0).sum()),
                )
