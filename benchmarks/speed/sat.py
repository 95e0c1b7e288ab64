"""The search kernel's flips a second on one core, beside plain C and the tensor reference."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

import openlm
from benchmarks.speed import plain_c
from benchmarks.speed.harness import TIMING_HEADER, Bench, Table, require
from openlm.evaluation.sets import GeneratedSet
from openlm.search.problems import NogoodBatch
from openlm.tasks.sat.task import SAT


def formulas(variables: int, density: float, count: int) -> NogoodBatch:
    return GeneratedSet(SAT(), 0, "test", variables, density, count).batch(range(count)).instances


def flips_in(figures: dict[str, Any]) -> int:
    seconds = figures["test/seconds_per_instance"] * figures["test/instances"]
    return round(figures["test/flips_per_second"] * seconds)


def search(batch: NogoodBatch, solver: str, tries: int, limit: int, rollout: str = "auto") -> int:
    """The flips of `openlm.evaluate`, which also verifies."""
    settings = {"task.tries": tries, "task.max_flips": limit, "rollout": rollout}
    return flips_in(openlm.evaluate("sat", batch, solver=solver, device="cpu", settings=settings))


def searches(bench: Bench) -> Iterator[Table]:
    tries = bench.size(10, 2)
    limit = 20_000
    variables = bench.size(200, 15)
    batch = formulas(variables, 4.26, bench.size(40, 2))
    runs: dict[str, Callable[[], int]] = {
        "learned, kernel": partial(search, batch, "policy", tries, limit),
        "probSAT, kernel": partial(search, batch, "probsat", tries, limit),
        "Novelty+, kernel": partial(search, batch, "novelty", tries, limit),
        "learned, tensors": partial(search, batch, "policy", tries, bench.size(100, 4), "step"),
    }
    if shutil.which("cc"):
        runs["probSAT, plain C"] = plain_c.probsat(list(batch.indexed.indexes), tries, limit)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        timings = bench.race(dict(runs))
    finally:
        torch.set_num_threads(threads)
    if not bench.quick and "probSAT, plain C" in timings:
        alike = timings["probSAT, plain C"].result / timings["probSAT, kernel"].result
        require(0.8 < alike < 1.25, "how many flips probSAT needs")
    rows = [
        [name, f"{one.result:,}", *one.cells(), f"{one.result / one.median / 1e6:.3g}"]
        for name, one in timings.items()
    ]
    header = ["", "flips", *TIMING_HEADER, "million flips a second"]
    yield Table(f"Flips on one core: 3-SAT with {variables} variables", header, rows)
