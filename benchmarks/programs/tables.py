"""Gaps to the best costs known. Runs of one file share its luck, so intervals are over files."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from benchmarks.programs.contenders import CHOOSERS, SETTINGS
from benchmarks.programs.families import Case, family, public_cases, stem
from benchmarks.programs.study import Study
from benchmarks.results.study import with_interval
from benchmarks.speed.harness import Table

Costs = Sequence[float | None]

# Each has a name, its files, and what the default must not lose to.
_PUBLIC = [
    ("assignments", "mip/assignment/*", "HiGHS"),
    ("job shops", "mip/jobshop/*", "HiGHS"),
    ("MIPLIB", "mip/miplib/*", "HiGHS"),
    ("MaxSAT", "maxsat/*", "local search"),
    ("p0548", "programs/p0548*", "local search"),
    ("cap6000", "programs/cap6000*", "local search"),
]


def families(study: Study) -> Iterator[Table]:
    names = list(study.contenders)
    table = Table("Percent above the best cost known", ["family", *names, "tuned leads the peers"])
    ours = [name for name in names if name in CHOOSERS and name != "bundled"] * ("bundled" in names)
    paired = Table("Points by which each is behind the bundled policy", ["family", *ours])
    chosen = Table("What tuning has chosen", ["family", *names, "openlm tune"])
    for own in filter(lambda one: one.to_test, (family(study, x) for x in study.families)):
        settings = {name: study.setting_for(name, own) for name in names}
        costs = {
            x: [study.run(x, case, settings[x])["cost"] for case in own.to_test] for x in names
        }
        cases = _with_best(own.to_test, list(costs.values()))
        gaps = {name: _gaps_by_file(cases, costs[name]) for name in names}
        peers = [fmean(gaps[name].values()) for name in names if name in SETTINGS]
        leads = "tuned" in names and peers and fmean(gaps["tuned"].values()) < min(peers)
        cells = (_cell(gaps[name], costs[name]) for name in names)
        table.rows.append([own.name, *cells, "yes" if leads else "no"])
        paired.rows.append([own.name, *(_difference(gaps[x], gaps["bundled"]) for x in ours)])
        verdict = " ".join(study.tuned(own)[1].splitlines()[:2]) if "tuned" in names else ""
        chosen.rows.append([own.name, *settings.values(), verdict])
    yield from (table, *[paired] * bool(ours), chosen)


def defaults(study: Study) -> Iterator[Table]:
    header = ["files", "bundled", "beside", "its gap", "points behind", "won, tied, lost"]
    table = Table("The default on public files: percent above the best cost known", header)
    by_file = Table("The same by file", ["file", "bundled", "the other"])
    for title, pattern, other in _PUBLIC:
        names = [name for name in ("bundled", other) if name in study.contenders]
        cases = public_cases(study, pattern)
        costs = [[study.run(name, case)["cost"] for case in cases] for name in names]
        if len(names) < 2 or not cases:
            continue
        own, others = (_gaps_by_file(cases, one) for one in costs)
        signs = np.sign([round(others[name] - own[name], 4) for name in own]).tolist()
        counts = ", ".join(str(signs.count(sign)) for sign in (1, 0, -1))
        cells = _cell(own, costs[0]), other, _cell(others, costs[1]), _difference(others, own)
        table.rows.append([title, *cells, counts])
        by_file.rows += [[name, f"{own[name]:.2f}", f"{others[name]:.2f}"] for name in own]
    yield from (table, by_file)


def integrals(study: Study) -> Iterator[Table]:
    names, seconds = ("bundled", "HiGHS"), 2 * study.size(10, 1)
    table = Table(f"The primal integral on two cores, in percent of {seconds} s", ["file", *names])
    found: dict[str, list[list[float]]] = defaultdict(list)
    for case in public_cases(study, "mip/miplib/*", range(study.integral_seeds)):
        runs = (study.run(name, case, cores=2) for name in names)
        own = [100 * primal_integral(run["history"], case.best or 0, seconds) for run in runs]
        found[stem(case.path)].append(own)
    if not found:
        return
    means = np.array([np.mean(runs, 0) for runs in found.values()])
    table.rows += [[x, *(f"{y:.1f}" for y in own)] for x, own in zip(found, means, strict=True)]
    table.rows.append(["mean", *(with_interval(column.tolist()) for column in means.T)])
    draws = means[np.random.default_rng(0).integers(len(means), size=(10_000, len(means)))].sum(1)
    low, high = np.quantile(draws[:, 0] / draws[:, 1], [0.025, 0.975])
    ratio = f"{means[:, 0].sum() / means[:, 1].sum():.2f} ({low:.2f} to {high:.2f})"
    table.rows.append(["ratio, with a bootstrap over files", ratio, "1"])
    yield table


def primal_integral(history: Sequence[tuple[float, float]], best: float, seconds: float) -> float:
    """Berthold's, as a share of the time. The gap is 1 until there is a solution."""
    total, gap, since = 0.0, 1.0, 0.0
    for at, cost in history:
        if at <= seconds:
            total, since = total + gap * (at - since), at
            gap = min(1.0, abs(cost - best) / (max(abs(cost), abs(best)) or 1))
    return (total + gap * (seconds - since)) / seconds


def _with_best(cases: Sequence[Case], costs: Sequence[Costs]) -> list[Case]:
    """For a generated instance, the best cost known is that of any contender."""
    found = (min((x for x in own if x is not None), default=0) for own in zip(*costs, strict=True))
    pairs = zip(cases, found, strict=True)
    return [case._replace(best=best) if case.best is None else case for case, best in pairs]


def _gaps_by_file(cases: Sequence[Case], costs: Costs) -> dict[str, float]:
    """The mean over seeds, in percent. No solution counts as 100, and no gap as more."""
    gaps = defaultdict(list)
    for case, cost in zip(cases, costs, strict=True):
        best = case.best or 0
        gap = 1.0 if cost is None else min(1.0, (cost - best) / (abs(best) or 1))
        gaps[stem(case.path)].append(100 * gap)
    return {name: fmean(own) for name, own in gaps.items()}


def _cell(gaps: dict[str, float], costs: Costs) -> str:
    if (failures := costs.count(None)) == len(costs):
        return "none"
    cell = with_interval(list(gaps.values()), 2 if fmean(gaps.values()) < 10 else 0)
    return f"{cell}, none in {failures}" if failures else cell


def _difference(gaps: dict[str, float], others: dict[str, float]) -> str:
    return with_interval([gaps[name] - others[name] for name in gaps], 2)
