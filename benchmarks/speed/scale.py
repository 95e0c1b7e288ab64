"""Growth with size, files, and whole commands."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.speed import plain_c
from benchmarks.speed.harness import Bench, Table, duration, ratio, relative_table, require
from benchmarks.speed.sat import formulas, search
from benchmarks.speed.worker import TINY
from openlm import evaluate, generate, read_instances
from openlm.core.atomic import json_line
from openlm.tasks.openxor.files import instance_lines


def growth(bench: Bench) -> Iterator[Table]:
    def openxor(length: int, count: int) -> Callable[[], Any]:
        return partial(evaluate, "openxor", length=length, count=count, device=bench.device)

    def sat(variables: int, in_c: bool = False) -> Callable[[], Any]:
        # Too many clauses to satisfy, so that both searches make all of their flips.
        batch, flips = formulas(variables, 5, 1), 10 * variables
        if in_c:
            return plain_c.probsat(list(batch.indexed.indexes), 1, flips)
        return partial(search, batch, "policy", 1, flips)

    n = bench.size(1_000_000, 50)
    count = bench.size(2000, 2)
    variables = bench.size(5000, 310)
    cases = {
        f"OpenXOR, one instance of length {n:,}": (openxor(n, 1), openxor(10 * n, 1)),
        f"OpenXOR, {count:,} instances at n=2048": (
            openxor(2048, count),
            openxor(2048, 10 * count),
        ),
        f"SAT, {variables:,} variables, flips in proportion": (sat(variables), sat(10 * variables)),
    }
    if shutil.which("cc"):
        cases["the same, probSAT in plain C"] = sat(variables, True), sat(10 * variables, True)
    table = Table(
        "At ten times the size",
        ["", "time", "at ten times", "growth", "peak memory", "at ten times"],
    )
    for name, runs in cases.items():
        small, large = bench.race(dict(zip("ab", runs, strict=True))).values()
        times = duration(small.median), duration(large.median), ratio(large.median / small.median)
        table.rows.append([name, *times, small.cells()[2], large.cells()[2]])
    yield table


def files(bench: Bench) -> Iterator[Table]:
    instances = generate(count=bench.size(5000, 3))
    objects = list(instance_lines(instances))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "instances.jsonl")
        writers = {
            "json.dumps of ready dicts": lambda: path.write_text(
                "".join(json.dumps(one) + "\n" for one in objects)
            ),
            "OpenLM, from tensors": lambda: path.write_bytes(
                b"".join(map(json_line, instance_lines(instances)))
            ),
        }
        readers: dict[str, Any] = {
            "json.loads": lambda: [json.loads(line) for line in path.read_text().splitlines()],
            "OpenLM, checked, to tensors": partial(read_instances, path),
        }

        def same(results: dict[str, Any]) -> None:
            plain, ours = results.values()
            require(plain == list(instance_lines(ours)), "the file's contents")

        size = f"{len(objects):,} instances at n=2048"
        yield relative_table(f"Writing {size}", bench.race(writers))
        yield relative_table(f"Reading {size}", bench.race(readers, same))


def commands(bench: Bench) -> Iterator[Table]:
    openlm = ["-m", "openlm"]
    lines = {
        "import torch, lightning, wandb": ["-c", "import torch, lightning, wandb"],
        "openlm --help": [*openlm, "--help"],
        "openlm generate": [*openlm, "generate", "-o", "in.jsonl"],
        "openlm solve, on those": [*openlm, "solve", "in.jsonl"],
        "openlm solve, on a tiny program": [*openlm, "solve", "in.lp", "--max-flips=100"],
        "openlm train model=mlp_128": [*openlm, "train", "model=mlp_128"],
    }
    if bench.quick:
        lines = dict(list(lines.items())[:2])
    measured: dict[str, list[tuple[float, int]]] = {name: [] for name in lines}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.lp").write_text(TINY["program.lp"])
        for _ in range(min(3, bench.repeats)):
            for name, words in lines.items():
                measured[name].append(_run(words, folder))
    table = Table("Whole commands", ["", "median", "range", "peak memory", "relative time"])
    unit = statistics.median(seconds for seconds, _ in next(iter(measured.values())))
    for name, runs in measured.items():
        seconds, peaks = np.array(runs).T
        spread = f"{duration(seconds.min())} to {duration(seconds.max())}"
        median = np.median(seconds)
        table.rows.append(
            [name, duration(median), spread, f"{peaks.max() / 1e6:,.0f} MB", ratio(median / unit)]
        )
    yield table


# A child inherits its parent's peak memory as its own, so a small process starts the command.
_LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
unit = 1 if sys.platform == "darwin" else 1024
print(unit * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def _run(words: list[str], folder: str) -> tuple[float, int]:
    started = time.perf_counter()
    command = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, *words]
    environment = os.environ | {"WANDB_MODE": "offline"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - started, int(done.stdout)
