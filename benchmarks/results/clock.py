"""The bundled policies on large random instances, beside hand-made searches on the clock."""

import re
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

import openlm
from benchmarks.results.study import TEST_SEED, Study, measure
from benchmarks.speed import plain_c
from benchmarks.speed.harness import Table, duration
from openlm.evaluation.sets import GeneratedSet
from openlm.runs.ckpt import TrainedPolicy
from openlm.search.problems import NogoodBatch
from openlm.tasks.coloring.solvers import tuned_eta
from openlm.tasks.coloring.task import Coloring
from openlm.tasks.sat.task import SAT

_RESAMPLES = 10_000
_HEADER = ["solver", "tries solved", "million steps", "a second", "all the time", "times faster"]


@dataclass(frozen=True)
class Case:
    """`count` instances of one size, each with `tries` searches of at most `limit` steps."""

    length: int
    density: float
    count: int
    tries: int
    limit: int
    settings: Mapping[str, int] = field(default_factory=dict)


class Outcome(NamedTuple):
    """Of all the tries on one instance."""

    solved_rate: float
    seconds: float
    steps: float


Contender = Callable[[Case, int], Outcome]  # the number is the instance's seed

FORMULAS = [
    Case(5000, 4.17, 20, 2, 15_000_000),
    Case(5000, 4.2, 8, 2, 15_000_000),
    Case(50_000, 4.12, 6, 2, 30_000_000),
]
LONG_CLAUSES = Case(500, 20.0, 12, 2, 3_000_000, {"task.clause_size": 5})
GRAPHS = [
    Case(1024, 4.4, 40, 3, 10_000_000),
    Case(10_000, 4.35, 8, 2, 30_000_000),
    Case(1024, 12.5, 30, 2, 10_000_000, {"task.colors": 5}),
]


def formulas(study: Study) -> Iterator[Table]:
    peers: dict[str, Contender] = {"probSAT, in our kernel": partial(_in_kernel, "sat", "probsat")}
    if study.probsat is not None:
        peers["probSAT, its authors' program"] = partial(_by_program, study.probsat, study.folder)
    for_3_sat: dict[str, Contender] = {"probSAT, in plain C": _probsat_in_c}
    yield from _tables(study, "sat", FORMULAS, for_3_sat | peers)
    yield from _tables(study, "sat", [LONG_CLAUSES], peers)


def graphs(study: Study) -> Iterator[Table]:
    peers: dict[str, Contender] = {
        "FMS, in plain C": _fms_in_c,
        "FMS, in our kernel": partial(_in_kernel, "coloring", "fms"),
    }
    return _tables(study, "coloring", GRAPHS, peers)


def _tables(
    study: Study, task: str, cases: list[Case], peers: dict[str, Contender]
) -> Iterator[Table]:
    """The policies of --policies take part in the first case."""
    bundled: dict[str, Contender] = {"the bundled policy": partial(_in_kernel, task, "policy")}
    others: dict[str, Contender] = {
        str(path): partial(_in_kernel, openlm.load_policy(path), "policy")
        for path in study.policies_for(task)
    }
    for case in cases:
        ours = bundled | others if case is cases[0] else bundled
        tiny = replace(case, length=60, density=2.0, count=2, tries=1, limit=500)
        yield _compare(task, study.size(case, tiny), ours, peers)


def _compare(
    task: str, case: Case, ours: dict[str, Contender], peers: dict[str, Contender]
) -> Table:
    """All take turns on each instance, so that a slow spell of the machine hits them alike."""
    contenders = ours | peers
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # our tries would otherwise run side by side, and a program's not
    by_instance = [
        [contender(case, TEST_SEED + number) for contender in contenders.values()]
        for number in range(case.count)
    ]
    torch.set_num_threads(threads)
    solved, seconds, steps = (
        dict(zip(contenders, x, strict=True)) for x in np.array(by_instance).T
    )
    best_peer = min(peers, key=lambda name: seconds[name].sum())
    named = ", ".join([task, *(f"{key}={value}" for key, value in case.settings.items())])
    title = (
        f"{named}: {case.count} instances of {case.length:,} at density {case.density}, "
        f"{case.tries} tries of at most {case.limit:,} steps"
    )
    rows = [
        [
            name,
            f"{solved[name].mean():.0%}",
            f"{steps[name].sum() / 1e6:.1f}",
            f"{steps[name].sum() / seconds[name].sum() / 1e6:.1f}",
            duration(seconds[name].sum()),
            "1" if name == best_peer else _ratio_of_totals(seconds[best_peer], seconds[name]),
        ]
        for name in contenders
    ]
    return Table(title, _HEADER, rows)


def _ratio_of_totals(theirs: NDArray[np.float64], ours: NDArray[np.float64]) -> str:
    """With a 95% interval, from a bootstrap over the instances."""
    drawn = np.random.default_rng(0).integers(len(ours), size=(_RESAMPLES, len(ours)))
    low, high = np.percentile(theirs[drawn].sum(1) / ours[drawn].sum(1), [2.5, 97.5])
    return f"{theirs.sum() / ours.sum():.2f} ({low:.2f} to {high:.2f})"


def _in_kernel(policy: TrainedPolicy | str, solver: str, case: Case, seed: int) -> Outcome:
    settings = {"task.tries": case.tries, "task.max_flips": case.limit, **case.settings}
    size = {"length": case.length, "density": case.density, "count": 1}
    figures = measure(policy, solver=solver, seed=seed, settings=settings, **size)
    seconds = figures["seconds_per_instance"]
    return Outcome(figures["solved_rate"], seconds, seconds * figures["flips_per_second"])


def _formula(case: Case, seed: int) -> NogoodBatch:
    """The one that `_in_kernel` searches."""
    task = SAT(clause_size=case.settings.get("task.clause_size", 3))
    return GeneratedSet(task, seed, "test", case.length, case.density, 1).batch(range(1)).instances


def _probsat_in_c(case: Case, seed: int) -> Outcome:
    indexes = list(_formula(case, seed).indexed.indexes)
    seeds = range(seed * case.tries, (seed + 1) * case.tries)
    return _timed([plain_c.probsat(indexes, 1, case.limit, own) for own in seeds], case.limit)


def _fms_in_c(case: Case, seed: int) -> Outcome:
    task = Coloring(colors=case.settings.get("task.colors", 3))
    batch = GeneratedSet(task, seed, "test", case.length, case.density, 1).batch(range(1))
    (instance,) = batch.instances.sources
    eta = tuned_eta(instance.colors)
    seeds = range(seed * case.tries, (seed + 1) * case.tries)
    return _timed([plain_c.fms(instance, eta, case.limit, own) for own in seeds], case.limit)


def _timed(tries: list[Callable[[], int]], limit: int) -> Outcome:
    started = time.perf_counter()
    steps = np.array([run() for run in tries])
    return Outcome((steps < limit).mean(), time.perf_counter() - started, steps.sum())


def _by_program(program: Path, folder: Path, case: Case, seed: int) -> Outcome:
    """The time is the CPU time that probSAT reports, to a hundredth of a second."""
    (formula,) = _formula(case, seed).sources
    clauses = formula.literals.reshape(len(formula.sizes), -1)
    path = folder / "formula.cnf"
    header = f"p cnf {case.length} {len(clauses)}"
    np.savetxt(path, np.pad(clauses, ((0, 0), (0, 1))), "%d", header=header, comments="")
    tries = []
    for number in range(1, case.tries + 1):
        command = [str(program), "--runs=1", f"--maxflips={case.limit}", str(path), str(number)]
        printed = subprocess.run(command, capture_output=True, text=True, check=False).stdout
        report = dict(re.findall(r"^c (numFlips|CPU Time) *: *(\S+)", printed, re.MULTILINE))
        if len(report) < 2:
            raise SystemExit(f"{program} did not print probSAT's statistics")
        solved = "s SATISFIABLE" in printed
        tries.append([solved / case.tries, float(report["CPU Time"]), float(report["numFlips"])])
    return Outcome(*np.sum(tries, 0))
