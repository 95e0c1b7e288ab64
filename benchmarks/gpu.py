"""Test the CUDA paths on a GPU, and print their speed beside the targets."""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any, TypeVar

import torch

import openlm
from benchmarks.runs import new_folder
from benchmarks.speed import peers
from benchmarks.speed.harness import Bench, Table, duration, publish, ratio, require
from benchmarks.speed.openxor import agree, solve
from benchmarks.speed.sat import bundled_search, flips_of
from openlm.beam.solver import BeamSearch
from openlm.core.batch import Context
from openlm.cuda import paths
from openlm.cuda.graph import WARM_UPS
from openlm.evaluation.sets import CPU, GeneratedSet
from openlm.rollout import PolicySolver
from openlm.runs import ckpt
from openlm.runs.folder import read_curves, read_json
from openlm.tasks.binary_program.solvers import Weighting
from openlm.tasks.binary_program.task import BinaryPrograms
from openlm.tasks.openxor.task import OpenXOR
from openlm.tasks.puzzle.task import Puzzle

HEADER = ["work", "fast path", "beside", "its time", "times faster", "target"]
Rows = Iterator[list[str]]
T = TypeVar("T")

# How many times faster each path should be. docs/gpu.md derives these from the work that is left.
TRAINING_TARGET, STEP_LOOP_TARGET, SEARCH_TARGET = 3, 3, 4
FEW_ROLLOUTS_TARGET, MANY_ROLLOUTS_TARGET = 6, 4


def _fast_mode(bench: Bench) -> str:
    return "auto" if bench.device.type == "cuda" else "emulate"


def _under(
    mode: str, path: str | None, work: Callable[[], T], compile: bool = False
) -> Callable[[], T]:
    """The work, with graphs that are kept from call to call, as they are within a job.

    A path that fell back must not be timed as if it had run.
    """
    own = paths.Paths(mode, compile)

    def run() -> T:
        with paths.resuming(own):
            result = work()
        if path is not None and path not in own.ran:
            sys.exit(f"the {path} path did not run: see the warning above")
        return result

    return run


def _row(work: str, fast: float, other: str, slow: float, target: int | None = None) -> list[str]:
    verdict = "" if target is None else f"{target}: {'met' if slow / fast >= target else 'MISSED'}"
    return [work, duration(fast), other, duration(slow), ratio(slow / fast), verdict]


def training(bench: Bench, folder: Path) -> Rows:
    """Under Lightning, by the run's own throughput, without the interval that warms up."""
    seconds = {}
    batch = bench.size(64, 4)
    for mode in (_fast_mode(bench), "off"):
        settings = {
            "cuda_paths": mode,
            "trainer.enable_progress_bar": False,
            "trainer.log_every_n_steps": bench.size(100, 4),
            "data.curve_lengths": [],
            "data.test_size": 2,
            "val_target": None,
            "data.test_length": 32,
        }
        size: Any = {"length": bench.size(512, 32), "steps": bench.size(1000, 8)}
        run = folder / f"train-{mode}"
        openlm.train(
            "openxor", batch_size=batch, device=bench.device, folder=run, settings=settings, **size
        )
        if mode != "off" and "replay" not in read_json(run / "run.json")["paths"]:
            sys.exit(f"the training step was not replayed: see {run}")
        rates = [row.get("train/instances_per_second") for row in read_curves(run / "curves.csv")]
        seconds[mode] = batch / median(list(filter(None, rates))[1:])
    yield _row(
        "a training step", seconds[_fast_mode(bench)], "off", seconds["off"], TRAINING_TARGET
    )


def rollouts(bench: Bench) -> Rows:
    network: Any = openlm.load_policy().network.to(bench.device)
    context = Context(OpenXOR(), network)
    length = bench.size(2048, 40)
    for rows, target in (
        (bench.size(1024, 2), FEW_ROLLOUTS_TARGET),
        (bench.size(65_536, 4), MANY_ROLLOUTS_TARGET),
    ):
        instances = GeneratedSet(context.task, 0, "test", length, 0.01, rows)
        batch = instances.batch(range(rows), bench.device)
        bits = batch.instances.bits
        work = partial(solve, context, batch)
        runs: dict[str, Any] = {
            "fast": _under(_fast_mode(bench), "kernel", work),
            "off": _under("off", None, work),
            "a copy of the input": partial(torch.empty_like(bits).copy_, bits),
        }
        if _jax_platform() == ("gpu" if bench.device.type == "cuda" else "cpu"):
            runs["JAX with the table"] = peers.jax_table_loop(network, batch.instances)
            runs["JAX with the network"] = peers.jax_loop(network, batch.instances, False)
        else:
            print("JAX is left out: it is not installed for this device.", file=sys.stderr)
        for _ in range(WARM_UPS + 2):  # the table's graph is captured in the last of these
            runs["fast"]()
        timings = bench.race(runs, agree)
        fast = timings.pop("fast").median
        for name, one in timings.items():
            yield _row(
                f"{rows:,} rollouts", fast, name, one.median, target if name == "off" else None
            )


def _jax_platform() -> str | None:
    if find_spec("jax") is None:
        return None
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # torch shares the GPU
    import jax

    return str(jax.default_backend())


def step_loop(bench: Bench) -> Rows:
    context = Context(OpenXOR(), openlm.load_policy().network.to(bench.device), rollout="step")
    rows = bench.size(1024, 2)
    instances = GeneratedSet(context.task, 0, "test", bench.size(2048, 160), 0.01, rows)
    work = partial(solve, context, instances.batch(range(rows), bench.device))
    runs: dict[str, Any] = {
        "off": _under("off", None, work),
        "the step loop": _under(_fast_mode(bench), "replay", work),
    }
    if bench.device.type == "cuda":
        runs["the step loop, compiled"] = _under("auto", "replay", work, compile=True)
    timings = bench.race(runs, agree)
    slow = timings.pop("off").median
    for name, one in timings.items():
        yield _row(name, one.median, "off", slow, STEP_LOOP_TARGET)


def search(bench: Bench) -> Rows:
    """The formulas have too many clauses to satisfy, so every search makes all of its flips."""
    tries = bench.size(256, 1)
    limit = bench.size(10_000, 20)
    runs = {}
    for device, mode, path in ((bench.device, _fast_mode(bench), "kernel"), (CPU, "off", None)):
        context = bundled_search(device, tries=tries, max_flips=limit)
        formulas = GeneratedSet(context.task, 0, "test", 400, 5, bench.size(64, 2))
        batch = formulas.batch(range(len(formulas)), device).repeat(context.task, tries)
        runs[mode] = _under(mode, path, partial(flips_of, PolicySolver(), context, batch))
    fast, slow = replace(bench, repeats=min(3, bench.repeats)).race(dict(runs)).values()
    require(fast.result == slow.result, "the number of flips")
    cores = f"{torch.get_num_threads()} CPU threads"
    yield _row(f"{fast.result:,} flips", fast.median, cores, slow.median, SEARCH_TARGET)


def program_search(bench: Bench) -> Rows:
    tries = bench.size(256, 1)
    task = BinaryPrograms(family="cover", tries=tries, max_flips=bench.size(10_000, 20))
    programs = GeneratedSet(task, 0, "test", bench.size(1000, 50), 1, bench.size(16, 2))
    runs = {}
    for device, mode, path in ((bench.device, _fast_mode(bench), "kernel"), (CPU, "off", None)):
        batch = programs.batch(range(len(programs)), device).repeat(task, tries)
        runs[mode] = _under(mode, path, partial(Weighting().solve, Context(task, None), batch))
    fast, slow = replace(bench, repeats=min(3, bench.repeats)).race(dict(runs)).values()
    steps, cpu_steps = (sum(answer.steps for answer in one.result) for one in (fast, slow))
    require(steps == cpu_steps, "the number of steps")
    cores = f"{torch.get_num_threads()} CPU threads"
    yield _row(f"{steps:,} steps on covers", fast.median, cores, slow.median)


def beam(bench: Bench) -> Rows:
    """One random cube. The two devices round differently, so their solutions may differ."""
    task, width = Puzzle("cube3"), bench.size(2**18, 16)
    cubes = GeneratedSet(task, 0, "test", bench.size(1000, 3), 0, 1)
    seconds = []
    for device in (bench.device, CPU):
        network = ckpt.load(ckpt.locate("bundled", task)).network.to(device)
        batch = cubes.batch(range(1), device)
        search = partial(BeamSearch(width).solve, Context(task, network), batch)
        (timing,) = replace(bench, repeats=1).race({"beam": search}).values()
        require(task.verify(batch.instances, timing.result).solved.all(), "the solution")
        seconds.append(timing.median)
    cores = f"{torch.get_num_threads()} CPU threads"
    yield _row(f"a cube at width {width:,}", seconds[0], cores, seconds[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skip-tests", action="store_true")
    parser.add_argument("--emulate", action="store_true", help="on a CPU: a check, not a measure")
    args = parser.parse_args()
    if not (args.emulate or torch.cuda.is_available()):
        sys.exit("torch finds no CUDA device; --emulate checks this command without one")

    failed = 0
    if not (args.skip_tests or args.emulate):
        tests = [sys.executable, "-m", "pytest", "-m", "cuda"]
        failed = subprocess.run(tests, cwd=Path(__file__).parents[1]).returncode
    device = CPU if args.emulate else torch.device("cuda", 0)
    bench = Bench(device, 1 if args.emulate else 5, args.emulate)
    folder = new_folder("gpu")
    parts = {
        "Training": training(bench, folder),
        "The OpenXOR rollout": rollouts(bench),
        "The step loop": step_loop(bench),
        "The search": search(bench),
        "The search on binary programs": program_search(bench),
        "The beam": beam(bench),
    }
    note = " (emulated: these times mean nothing)" * args.emulate
    tables = (Table(title + note, HEADER, list(rows)) for title, rows in parts.items())
    publish(tables, folder, device)
    if failed:
        sys.exit("the CUDA tests failed: see the start of this output")


if __name__ == "__main__":
    main()
