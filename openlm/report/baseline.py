"""Comparing every evaluation with one of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from openlm.core.errors import InputError
from openlm.core.scale import MetricScale
from openlm.report.runs import Run
from openlm.report.statistics import Estimate, Pair, pair_of, question_of


def mark_baseline(runs: list[Run], name: str, root: Path) -> None:
    """`name` is a run's name in the report, its folder, or the solver of just one run."""
    found = [
        run
        for run in runs
        if name == run.name or Path(name).resolve() == (root / run.name).resolve()
    ] or [run for run in runs if run.settings.get("solver") == name]
    if len(found) != 1:
        names = ", ".join(run.name for run in (found or runs)[:20])
        problem = "could be several runs" if found else f"is no run under {root}"
        raise InputError(f"--baseline {name} {problem}: name one of {names}")
    if question_of(found[0]) is None:
        raise InputError(f"--baseline {name} has no result for each instance: name an evaluation")
    found[0].is_baseline = True


@dataclass(frozen=True)
class Gap:
    """By how much a run is worse: as a share of the baseline's cost, or for shares, in points."""

    pair: Pair  # the run comes first
    estimate: Estimate | None  # over instances; None if the two have not solved the same ones
    scale: MetricScale


def gaps(runs: list[Run]) -> Iterator[Gap]:
    """Of the evaluations of the baseline's instances, its own included."""
    for baseline in (run for run in runs if run.is_baseline):
        theirs, scale = baseline.outcomes["headline"], baseline.scale
        is_relative = not scale.is_share and bool((theirs != 0).all())
        shown = MetricScale("gap", 0, 1, False) if is_relative or scale.is_share else scale
        for run in (run for run in runs if question_of(run) == question_of(baseline)):
            pair, worse = pair_of(run, baseline), run.outcomes["headline"] - theirs
            worse = worse if scale.higher_is_better is False else -worse
            worse = worse / abs(theirs) if is_relative else worse
            known = (worse[np.isfinite(worse)] + 0.0).tolist()
            yield Gap(pair, pair.difference and Estimate.of(known), shown)


def remarks(runs: list[Run]) -> list[str]:
    if not any(run.is_baseline for run in runs):
        return []
    left_out = len(runs) - len(list(gaps(runs)))
    said = (
        f"{left_out} of {len(runs)} runs have no gap: they are no evaluation of the same instances."
    )
    return [said] if left_out else []
