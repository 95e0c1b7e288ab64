"""SAT: flips a second, and the time to solve a set of formulas."""

import ctypes
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from openlm.rollout.explore import PolicySolver
from pysat.solvers import Cadical153

from benchmarks.speed.harness import Bench, Table, Timing, relative_table, require
from openlm.core.solver import Context
from openlm.evaluation.sets import CPU, GeneratedSet, InstanceSet, StoredSet, read_records
from openlm.runs import ckpt
from openlm.tasks.sat.formulas import Formula, collate
from openlm.tasks.sat.solvers import Novelty, ProbSAT, WalkSAT
from openlm.tasks.sat.task import SAT

SOLVERS = {
    "learned": PolicySolver(),
    "probSAT": ProbSAT(),
    "Novelty+": Novelty(),
    "WalkSAT": WalkSAT(),
}


def formula_sets(bench: Bench, task: SAT) -> dict[str, InstanceSet]:
    if bench.satlib is None:
        sizes = (bench.size(100, 10), bench.size(200, 15))
        count = bench.size(100, 2)
        return {
            f"generated, {n} variables": GeneratedSet(task, 0, "test", n, 4.26, count)
            for n in sizes
        }
    return {
        f"SATLIB {name}": StoredSet(task, read_records(task, bench.satlib / name, for_policy=False))
        for name in ("uf100-430", "uf250-1065")
    }


def searches(bench: Bench) -> Iterator[Table]:
    task = SAT(tries=bench.size(25, 2))
    network = ckpt.load(ckpt.locate("bundled", "sat")).network.to(bench.device)
    context = Context(task, network, sample=True)
    sets = formula_sets(bench, task)
    for name, formulas in sets.items():
        batch = formulas.batch(range(len(formulas)), bench.device).repeat(task, task.tries)

        def claims_hold(results: dict[str, Any], instances: Any = batch.instances) -> None:
            for answers in results.values():
                solved = task.verify(instances, answers).solved
                require(torch.equal(solved, answers.unsatisfied == 0), "which tries are solved")

        runs = {label: partial(solver.solve, context, batch) for label, solver in SOLVERS.items()}
        timings = bench.race(dict(runs), claims_hold)
        flips = {label: int(timing.result.flips.sum()) for label, timing in timings.items()}
        timings |= _cadical(batch.instances.sources)
        title = f"SAT on {name}: {len(formulas)} formulas, {task.tries} tries each"
        yield _with_rates(relative_table(title, timings), timings, flips)
    if bench.device.type == "cpu":
        yield _one_core(bench, context, *list(sets.items())[-1])


def _with_rates(table: Table, timings: dict[str, Timing], flips: dict[str, int]) -> Table:
    table.header.append("million flips a second")
    for row, (label, timing) in zip(table.rows, timings.items(), strict=True):
        row.append(f"{flips[label] / timing.median / 1e6:.3g}" if label in flips else "")
    return table


def _cadical(formulas: tuple[Formula, ...]) -> dict[str, Timing]:
    """Timed once, and for about half a minute: it is deterministic, and slow on the larger sets."""
    started, done = time.perf_counter(), 0
    while done < len(formulas) and time.perf_counter() - started < 30:
        with Cadical153(bootstrap_with=formulas[done].literals.reshape(-1, 3).tolist()) as solver:
            require(solver.solve(), "whether a formula is satisfiable")
        done += 1
    seconds = (time.perf_counter() - started) * len(formulas) / done
    scaled = f" ({done} timed, scaled up)" if done < len(formulas) else ""
    return {f"CaDiCaL, one thread, each formula once{scaled}": Timing([seconds], None, None)}


def _one_core(bench: Bench, context: Context, name: str, formulas: InstanceSet) -> Table:
    task, batch = (
        SAT(tries=bench.size(10, 2), max_flips=20_000),
        formulas.batch(range(len(formulas))),
    )
    sources, batch = batch.instances.sources, batch.repeat(task, task.tries)

    def flips_of(label: str, **changes: Any) -> int:
        answers = SOLVERS[label].solve(replace(replace(context, task=task), **changes), batch)
        return int(answers.flips.sum())

    runs: dict[str, Callable[[], int]] = {
        "learned, kernel": partial(flips_of, "learned"),
        "probSAT, kernel": partial(flips_of, "probSAT"),
        "learned, tensors": partial(
            flips_of, "learned", task=replace(task, max_flips=100), rollout="step"
        ),
    }
    if shutil.which("cc"):
        runs["probSAT, plain C"] = in_c(sources, task)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        timings = bench.race(dict(runs))
    finally:
        torch.set_num_threads(threads)
    flips = {label: timing.result for label, timing in timings.items()}
    if not bench.quick and "probSAT, plain C" in flips:
        alike = 0.8 < flips["probSAT, plain C"] / flips["probSAT, kernel"] < 1.25
        require(alike, "how many flips probSAT needs")
    rows = [[label, f"{flips[label]:,}", *timing.cells()] for label, timing in timings.items()]
    table = Table(
        f"Flips on one core: {name}", ["", "flips", "median", "range", "peak memory"], rows
    )
    return _with_rates(table, timings, flips)


def in_c(sources: tuple[Formula, ...], task: SAT) -> Callable[[], int]:
    with tempfile.TemporaryDirectory() as folder:
        library, source = Path(folder, "probsat.so"), Path(__file__).with_name("probsat.c")
        flags = ["-O3", "-march=native", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, source, "-o", library, "-lm"], check=True)
        probsat = ctypes.CDLL(str(library)).probsat
    probsat.restype = ctypes.c_int64
    indexed = [collate([formula], CPU) for formula in sources]

    def run() -> int:
        total = 0
        for seed, one in enumerate(indexed):
            arrays = one.clauses.items, one.occurrences.starts, one.occurrences.items
            sizes = int(one.variable_counts[0]), len(one.clauses.starts) - 1
            pointers = (ctypes.c_void_p(array.data_ptr()) for array in arrays)
            limit = ctypes.c_int64(task.max_flips)
            total += probsat(*sizes, *pointers, task.tries, limit, ctypes.c_uint64(seed))
        return total

    return run
