"""The search kernel's flips a second on one core, beside plain C and the tensor reference."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, cast

import torch

from benchmarks.speed import plain_c
from benchmarks.speed.harness import TIMING_HEADER, Bench, Table, require
from openlm import load_policy
from openlm.core.batch import Batch, Context
from openlm.core.solver import Solver
from openlm.evaluation.sets import GeneratedSet
from openlm.rollout import PolicySolver
from openlm.search import Answers
from openlm.tasks.sat.solvers import Novelty, ProbSAT


def bundled_search(device: torch.device, **changes: Any) -> Context:
    policy: Any = load_policy(task="sat")
    return Context(replace(policy.task, **changes), policy.network.to(device), sample=True)


def flips_of(solver: Solver, context: Context, batch: Batch) -> int:
    return int(cast(Answers, solver.solve(context, batch)).steps.sum())


def searches(bench: Bench) -> Iterator[Table]:
    tries = bench.size(10, 2)
    limit = 20_000
    variables = bench.size(200, 15)
    context = bundled_search(torch.device("cpu"), tries=tries, max_flips=limit)
    task: Any = context.task
    formulas = GeneratedSet(task, 0, "test", variables, 4.26, bench.size(40, 2))
    batch = formulas.batch(range(len(formulas))).repeat(task, tries)
    by_tensors = replace(context, task=replace(task, max_flips=bench.size(100, 4)), rollout="step")
    runs: dict[str, Callable[[], int]] = {
        "learned, kernel": partial(flips_of, PolicySolver(), context, batch),
        "probSAT, kernel": partial(flips_of, ProbSAT(), context, batch),
        "Novelty+, kernel": partial(flips_of, Novelty(), context, batch),
        "learned, tensors": partial(flips_of, PolicySolver(), by_tensors, batch),
    }
    if shutil.which("cc"):
        runs["probSAT, plain C"] = plain_c.probsat(
            list(batch.instances.indexed.indexes), tries, limit
        )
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
