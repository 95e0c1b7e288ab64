"""The bundled policies on public files, and on 10,000 customers."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
import vrplib

import openlm
from benchmarks.results.study import QUIET, TEST_SEED, with_interval
from benchmarks.routes.guided_local_search import solve_with_or_tools
from benchmarks.routes.study import Study
from benchmarks.speed.harness import Table, require
from openlm.core.task import TASKS
from openlm.evaluation.sets import GeneratedSet
from openlm.problems.reading import read_records
from openlm.tasks.cvrp.task import CVRP

# Each has a name, the seconds, and the number of seeds. OR-Tools has no seed.
_ON_X = [
    *(("bundled", 10, 3), ("untrained", 10, 3), ("PyVRP", 10, 3), ("OR-Tools", 10, 1)),
    *(("bundled", 60, 1), ("PyVRP", 60, 1)),
]
_ON_TOUR = [("bundled", 60, 3), ("untrained", 60, 1), ("PyVRP", 60, 1), ("OR-Tools", 60, 1)]


def x_instances(study: Study) -> Iterator[Table]:
    yield from _gaps(study, "cvrp", "X-n*.vrp", _ON_X)


def tour(study: Study) -> Iterator[Table]:
    yield from _gaps(study, "tsp", "pr1002.vrp", _ON_TOUR)


def _gaps(
    study: Study, task: str, pattern: str, contenders: list[tuple[str, int, int]]
) -> Iterator[Table]:
    if study.data is None:
        print(f"Left out, as there is no --data: routes/{pattern}", file=sys.stderr)
        return
    paths = sorted(study.data.glob(f"routes/{pattern}"), key=lambda path: path.stat().st_size)
    if not paths:
        sys.exit(f"{study.data} has no routes/{pattern}")
    best = np.array([vrplib.read_solution(path.with_suffix(".sol"))["cost"] for path in paths])
    header = ["", "seconds", *(path.stem.rsplit("-k")[0] for path in paths), "mean"]
    table = Table("Percent above the best cost known", header)
    for name, seconds, seeds in contenders:
        limit, costs = study.size(float(seconds), 0.05), []
        for seed in range(study.size(seeds, 1)):
            for path in paths:
                key = {"what": name, "file": path.name, "seconds": seconds, "seed": seed}
                costs.append(
                    study.measured(key, partial(_cost, name, task, path, limit, seed), limit)
                )
        gaps = 100 * (np.reshape(costs, (-1, len(paths))) / best - 1)
        by_file = (f"{gap:.1f}" for gap in gaps.mean(0))
        table.rows.append([name, str(seconds), *by_file, with_interval(list(map(fmean, gaps)), 2)])
    yield table


def _cost(name: str, task: str, path: Path, seconds: float, seed: int) -> float:
    """Every answer is checked again here."""
    (record,) = read_records(TASKS.find(task, built_in=True)(), path, for_policy=False)
    if name == "OR-Tools":
        routes = solve_with_or_tools(record.data, seconds)
    else:
        policy = (
            openlm.train(task, steps=0, seed=seed, settings=QUIET) if name == "untrained" else task
        )
        solver = "pyvrp" if name == "PyVRP" else None
        (line,) = openlm.predict(policy, path, solver=solver, time_limit=seconds, seed=seed)
        routes = line["routes"]
    require(record.data.fault_of(routes) is None, f"whether {name} has solved {path.name}")
    return float(record.data.cost_of(routes))


def large(study: Study) -> Iterator[Table]:
    customers = study.size(10_000, 300)
    header = ["`openlm solve`", "cost", "seconds, with starting up", "peak memory"]
    table = Table(f"{customers:,} varied customers", header)
    path = study.folder / f"varied-{customers}.vrp"
    write_instance(path, customers, TEST_SEED)
    flags = ["--solver nearest", "--time-limit 0", *(f"--time-limit {x}" for x in (1, 5, 10, 60))]
    for own in study.size(flags, flags[1:2]):
        work = partial(_whole_command, path, own)
        cost, seconds, peak = study.measured({"what": "large", "flags": own}, work, 60)
        table.rows.append([f"`{own}`", f"{cost:,}", f"{seconds:.1f}", f"{peak / 1e6:,.0f} MB"])
    yield table


def write_instance(path: Path, customers: int, seed: int) -> None:
    made = GeneratedSet(CVRP(layout="varied"), seed, "test", customers, 0, 1).batch(range(1))
    instance = made.instances.instance(0, is_tour=False)
    fields = {"TYPE": "CVRP", "EDGE_WEIGHT_TYPE": "EUC_2D", "CAPACITY": instance.capacity}
    points = (10_000 * instance.points).round().astype(int)
    vrplib.write_instance(
        path, fields | {"NODE_COORD_SECTION": points, "DEMAND_SECTION": instance.demands}
    )


def _whole_command(path: Path, flags: str) -> tuple[int, float, int]:
    """The cost, the seconds and the bytes."""
    started = time.perf_counter()
    words = [sys.executable, "-m", "openlm", "solve", str(path), *flags.split()]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment
    ) as process:
        line = json.load(process.stdout)  # type: ignore[arg-type]
        usage = os.wait4(process.pid, 0)[2]
    require(line["status"] == "solved", "whether it is solved")
    return line["cost"], time.perf_counter() - started, 1024 * usage.ru_maxrss
