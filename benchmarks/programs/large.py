"""A cover of five million coefficients: its memory, and how well the time limit holds."""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

import openlm
from benchmarks.programs.study import Study
from benchmarks.results.study import TEST_SEED
from benchmarks.speed.harness import Table

_IN_A_ROW = 20


def large(study: Study) -> Iterator[Table]:
    count = study.size(5_000_000, 200)
    header = ["time limit", "seconds", "cost", "peak memory, with HiGHS's processes"]
    table = Table(f"{count:,} coefficients", header)
    for limit in study.size([1, 5, 20], [1]):
        key = {"what": "large", "seconds": limit}
        seconds, cost, peak = study.measured(key, partial(_solve, count, limit), limit)
        found = "none" if cost is None else f"{cost:,}"
        table.rows.append([str(limit), f"{seconds:.1f}", found, f"{peak / 1e9:.2f} GB"])
    yield table


def _solve(coefficients: int, limit: float) -> tuple[float, int | None, int]:
    openlm.predict("mip", _cover(10 * _IN_A_ROW), time_limit=1)  # which loads the policy
    program, sizes, is_done = _cover(coefficients), [0], threading.Event()

    def watch() -> None:
        while not is_done.wait(0.1):
            sizes.append(_resident_bytes())

    threading.Thread(target=watch, daemon=True).start()
    started = time.perf_counter()
    (line,) = openlm.predict("mip", program, time_limit=limit)
    is_done.set()
    return time.perf_counter() - started, line["cost"], max(sizes)


def _cover(coefficients: int) -> openlm.search.MixedIntegerProgram:
    rng, rows = np.random.default_rng(TEST_SEED), coefficients // _IN_A_ROW
    entries = rng.integers(1, 9, coefficients), rng.integers(2 * rows, size=coefficients)
    matrix = csr_array((*entries, np.arange(rows + 1) * _IN_A_ROW), (rows, 2 * rows))
    costs = rng.integers(1, 100, 2 * rows)
    return openlm.search.MixedIntegerProgram(costs, matrix, 9, integrality=1, bounds=(0, 1))


def _resident_bytes() -> int:
    total, processes = 0, ["self"]
    for children in Path("/proc/self/task").glob("*/children"):
        with suppress(OSError):  # a thread or a process may end meanwhile
            processes += children.read_text().split()
    for process in processes:
        with suppress(OSError):
            total += 4096 * int(Path(f"/proc/{process}/statm").read_text().split()[1])
    return total
