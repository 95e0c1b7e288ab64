"""The instances: for each family those to tune on, and those to test on with their seeds."""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.ledger import Ledger
from benchmarks.programs.mps import write_mps
from benchmarks.results.study import TEST_SEED, TUNING_SEED
from openlm.problems.mixed.families import FAMILIES

SEEDS = range(3)
# The files of these that are tested on. The others are tuned on.
PUBLIC = {
    "nurses": ("Instance8", "Instance10", "Instance12", "Instance14"),
    "assignment": ("d20200", "d20400", "e20400", "e30900"),
    "jobshop": ("ta01", "ta11", "ta21"),
}
GENERATED = {
    "cover": 12_000,
    "auction": 6_000,
    "independent_set": 9_000,
    "knapsack": 6_000,
    "lots": 6_000,
}
_TO_TUNE, _TO_TEST = 12, 6  # generated instances
# The public folders of programs and of MaxSAT formulas come without a table of their costs.
BEST_KNOWN = {
    "scp41": 429,
    "scpnrg2": 154,
    "scpnrh1": 63,
    "rail507": 174,
    "steiner405": 335,
    "frb45-21-1": 900,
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


class Case(NamedTuple):
    path: Path
    seed: int
    best: float | None = None  # the best cost known


class Family(NamedTuple):
    name: str
    to_tune: list[Path]
    to_test: list[Case]


def stem(path: Path) -> str:
    return path.name.split(".")[0]


def public_cases(ledger: Ledger, pattern: str, seeds: range = SEEDS) -> list[Case]:
    """Without --data there are none, and a notice says so."""
    if ledger.data is None:
        print(f"Left out, as there is no --data: {pattern}", file=sys.stderr)
        return []
    if not (paths := sorted(ledger.data.glob(pattern))):
        sys.exit(f"{ledger.data} has no {pattern}")
    lines = [x for table in ledger.data.glob("mip/*.best") for x in table.read_text().splitlines()]
    best = BEST_KNOWN | {name: float(cost) for name, cost in map(str.split, lines)}
    return [Case(path, seed, best[stem(path)]) for seed in seeds for path in paths]


def family(ledger: Ledger, name: str) -> Family:
    if name in PUBLIC:
        cases = public_cases(ledger, f"mip/{name}/*.lp*")
        others = sorted({case.path for case in cases if stem(case.path) not in PUBLIC[name]})
        return Family(name, others, [case for case in cases if case.path not in others])
    to_tune = _generated(ledger, name, TUNING_SEED, ledger.size(_TO_TUNE, 3))
    to_test = _generated(ledger, name, TEST_SEED, ledger.size(_TO_TEST, 2))
    return Family(name, to_tune, [Case(path, n % len(SEEDS)) for n, path in enumerate(to_test)])


def _generated(ledger: Ledger, name: str, seed: int, count: int) -> list[Path]:
    (folder := ledger.folder / "instances").mkdir(exist_ok=True)
    paths = [folder / f"{name}-{seed}-{number}.mps" for number in range(count)]
    for number, path in enumerate(paths):
        if not path.exists():
            rng, partial = np.random.default_rng([seed, number]), path.with_suffix(".partial")
            write_mps(FAMILIES[name](rng, ledger.size(GENERATED[name], 60)).linear, partial)
            partial.replace(path)
    return paths
