"""The search on binary programs: on public files, and after tuning, beside other solvers."""

import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.results.program_peers import NuPBO, Ours, Outcome, SPBMaxSAT, write_opb
from benchmarks.results.study import TEST_SEED, TUNING_SEED, Study
from benchmarks.speed.harness import Table
from openlm.problems.programs.families import FAMILIES
from openlm.problems.reading import read_records
from openlm.search import BinaryProgram
from openlm.tasks.binary_program.task import BinaryPrograms
from openlm.tasks.maxsat.task import MaxSAT

Contender = Callable[[BinaryProgram, float, int], Outcome]  # with the seconds and the seed

SEEDS = range(3)
CONVERTED = {
    "scp41": 429,
    "scpnrg2": 154,
    "scpnrh1": 63,
    "rail507": 174,
    "steiner405": 335,
    "frb45-21-1": 900,
}
BEST_KNOWN = CONVERTED | {
    "spot5-404": 114,
    "warehouses": 328,
    "auctions": 61_169,
    "staff-scheduling": 607,
    "rbac": 267_394,
    "large-industrial": 68_974,
    "ramsey": 524,
    "random-max2sat": 40,
    "p0033": 3089,
    "lseu": 1120,
    "p0201": 7615,
    "p0548": 8691,
    "p2756": 3124,
    "mod008": 307,
    "cap6000": -2_451_377,
    "air05": 26_374,
    "seymour": 423,
}
_FRB_VERTICES = 945  # its cost is the number of those that the independent set leaves out
# The `length` that each family is tuned on. It is tested on three times that.
TUNING_LENGTHS = {
    "cover": 4000,
    "independent_set": 3000,
    "auction": 2000,
    "knapsack": 2000,
    "roster": 4200,
    "maxsat": 3000,
}
_TUNING_FILES = 16


def files(study: Study) -> Iterator[Table]:
    short, long = study.size((10, 60), (0.1, 0.1))
    header = ["file", "best known", f"learned, {short} s", f"{long} s", f"hand-made, {short} s"]
    table = Table(f"Public programs: the costs, over {len(SEEDS)} seeds at {short} s", header)
    paths = {_stem(path): path for path in study.files("maxsat/*.wcnf*", "programs/*.mps*")}
    programs = {name: _read(paths[name]) for name in BEST_KNOWN if name in paths}
    gaps = []
    with study.workers() as pool:
        learned = {
            name: [pool.submit(Ours(), program, short, seed) for seed in SEEDS]
            for name, program in programs.items()
        }
        others = {}
        for name, program in programs.items():
            first = learned[name][0]
            # A longer search makes the same moves, so it could not do worse.
            is_settled = first.result().cost == BEST_KNOWN[name]
            longer = first if is_settled else pool.submit(Ours(), program, long, 0)
            others[name] = [longer], [pool.submit(Ours("weighting"), program, short, 0)]
        for name in programs:
            columns = [
                [one.result().cost for one in runs] for runs in (learned[name], *others[name])
            ]
            table.rows.append([name, f"{BEST_KNOWN[name]:,}", *map(_span, columns)])
            if name in CONVERTED:
                gaps.append([fmean(_gap(name, cost) for cost in costs) for costs in columns])
    if gaps:
        means = (f"{fmean(column):.2%}" for column in zip(*gaps, strict=True))
        table.rows.append(["mean gap of the converted files", "", *means])
    yield table


def _stem(path: Path) -> str:
    return path.name.split(".")[0]


def _read(path: Path) -> BinaryProgram:
    task = MaxSAT() if ".wcnf" in path.suffixes else BinaryPrograms()
    (record,) = read_records(task, path, for_policy=True)
    return record.data


def _span(costs: Sequence[float | None]) -> str:
    found = [cost for cost in costs if cost is not None]
    if not found:
        return "none"
    span = " to ".join(f"{cost:,.0f}" for cost in sorted({min(found), max(found)}))
    return span if len(found) == len(costs) else f"{span}, in {len(found)} of {len(costs)}"


def _gap(name: str, cost: float | None) -> float:
    if cost is None:
        return 1.0
    best = BEST_KNOWN[name]
    return (cost - best) / (_FRB_VERTICES - best if name.startswith("frb") else best)


def tuned(study: Study) -> Iterator[Table]:
    """Each seed has an instance of its own. The longer limit is for the first of them."""
    short, long = study.size((10, 60), (0.1, 0.2))
    peers: dict[str, Contender] = {}
    if study.spb is not None:
        peers["SPB-MaxSAT"] = SPBMaxSAT(study.spb)
    if study.nupbo is not None:
        peers["NuPBO"] = NuPBO(study.nupbo)
    peers |= {
        "ViolationLS": Ours("cpsat", local_search_only=True),
        "CP-SAT": Ours("cpsat"),
        "HiGHS": Ours("highs"),
    }
    untuned: dict[str, Contender] = {"bundled": Ours(), "hand-made": Ours("weighting")}
    names = ["tuned", *untuned, *peers]
    table = Table(
        "After openlm tune: the mean gap to the best cost of any solver, and the largest",
        ["family", "seconds", *names, "tuned is ahead of all peers", "HiGHS proves"],
    )
    lengths = study.size(TUNING_LENGTHS, {"cover": 40})
    with study.workers() as pool:
        ckpts = {
            family: pool.submit(_tune, study.folder, family, length, study.size(300, 1))
            for family, length in lengths.items()
        }
        queued = []
        for family, length in lengths.items():
            programs = [_generate(family, 3 * length, TEST_SEED, seed) for seed in SEEDS]
            own: dict[str, Contender] = {"tuned": Ours(ckpt=ckpts[family].result())}
            at_short = _submit(pool, own | untuned | peers, programs, short)
            at_long = _submit(pool, own | peers, programs[:1], long)
            at_long["HiGHS"] += [
                pool.submit(peers["HiGHS"], programs[n], long, n) for n in SEEDS[1:]
            ]
            queued.append((family, programs[0].sign, at_short, at_long))
        for family, sign, *by_limit in queued:
            outcomes = [
                {name: [one.result() for one in runs] for name, runs in futures.items()}
                for futures in by_limit
            ]
            print(family, outcomes, file=sys.stderr, flush=True)
            for seconds, own_outcomes in zip((short, long), outcomes, strict=True):
                cells = _compare(
                    own_outcomes, _best_costs(outcomes, sign), sign, names, list(peers)
                )
                table.rows.append([family, str(seconds), *cells])
    yield table


def _generate(family: str, length: int, seed: int, number: int) -> BinaryProgram:
    return FAMILIES[family](np.random.default_rng([seed, number]), length)


def _tune(results: Path, family: str, length: int, seconds: float) -> Path:
    """As a user would, on a folder of files. It has one core."""
    folder = results / family
    folder.mkdir()
    for number in range(_TUNING_FILES):
        write_opb(_generate(family, length, TUNING_SEED, number), folder / f"{number}.opb")
    ckpt = results / f"{family}.ckpt"
    command = ["-m", "openlm", "tune", str(folder), "-o", str(ckpt), f"--time-limit={seconds}"]
    subprocess.run([sys.executable, *command], check=True, stdout=sys.stderr)
    return ckpt


def _submit(
    pool: Executor, contenders: Mapping[str, Contender], programs: list[BinaryProgram], limit: float
) -> dict[str, list[Future[Outcome]]]:
    return {
        name: [pool.submit(run, program, limit, seed) for seed, program in enumerate(programs)]
        for name, run in contenders.items()
    }


def _signed(outcome: Outcome, sign: int) -> float:
    """Lower is better."""
    return np.inf if outcome.cost is None else sign * outcome.cost


def _best_costs(by_limit: list[dict[str, list[Outcome]]], sign: int) -> list[float]:
    every = [runs for outcomes in by_limit for runs in outcomes.values()]
    return [min(_signed(runs[n], sign) for runs in every if n < len(runs)) for n in SEEDS]


def _compare(
    outcomes: dict[str, list[Outcome]],
    best: list[float],
    sign: int,
    names: list[str],
    peers: list[str],
) -> list[str]:
    count = len(outcomes["tuned"])

    def cell(runs: list[Outcome]) -> str:
        if not all(run.can_read for run in runs):
            return "not clauses"
        costs = [_signed(run, sign) for run in runs]
        if failures := costs.count(np.inf):
            return "none" if failures == count else f"none in {failures}"
        gaps = [(cost - own) / max(1, abs(own)) for cost, own in zip(costs, best, strict=False)]
        return f"{fmean(gaps):.2%}" + (f" ({max(gaps):.2%})" if count > 1 else "")

    ahead = sum(
        all(_signed(run, sign) < _signed(outcomes[peer][n], sign) for peer in peers)
        for n, run in enumerate(outcomes["tuned"])
    )
    proofs = [run.is_proved for run in outcomes["HiGHS"]]
    cells = [cell(outcomes[name][:count]) if name in outcomes else "" for name in names]
    return [*cells, f"{ahead} of {count}", f"{sum(proofs)} of {len(proofs)}"]
