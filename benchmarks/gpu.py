"""Test the CUDA paths on a GPU, and print their speed beside the targets."""

import argparse
import logging
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from logging.handlers import BufferingHandler
from pathlib import Path
from statistics import median
from typing import Any, TypeVar

import torch

import openlm
from benchmarks.runs import new_folder
from benchmarks.speed import peers
from benchmarks.speed.harness import Bench, Table, duration, publish, ratio, require
from benchmarks.speed.openxor import agree, solve
from benchmarks.speed.sat import flips_in
from openlm.cuda import paths
from openlm.cuda.graph import WARM_UPS
from openlm.evaluation.sets import CPU
from openlm.runs.folder import read_curves, read_json

HEADER = ["work", "fast path", "beside", "its time", "times faster", "target"]
Rows = Iterator[list[str]]
T = TypeVar("T")

# How many times faster each path should be. These are estimates from the launches that are left:
# 7 of 107 in a training step, 4 of 133 for 1,024 rollouts, and 645 of 26,692 in the step loop. An
# H100 runs about 2,000 warps at once, at perhaps 4 to 10 microseconds a step, against 16 cores.
TRAINING_TARGET, STEP_LOOP_TARGET, SEARCH_TARGET = 3, 3, 4
FEW_ROLLOUTS_TARGET, MANY_ROLLOUTS_TARGET = 6, 4


def _fast_mode(bench: Bench) -> str:
    return "auto" if bench.device.type == "cuda" else "emulate"


def _under(mode: str, path: str | None, work: Callable[[], T]) -> Callable[[], T]:
    """The work, with graphs that are kept from call to call, as they are within a process."""
    own = paths.Paths(mode)

    def run() -> T:
        with paths.resuming(own):
            result = work()
        if path is not None and path not in own.ran:
            sys.exit(f"the {path} path did not run: see the warning above")
        return result

    return run


def _evaluate(
    bench: Bench, path: str | None, task: Any, settings: dict[str, object], **options: Any
) -> tuple[float, dict[str, Any]]:
    """The median seconds of solving, by `openlm.evaluate`'s own clock, and its figures.

    A `path` that fell back must not be timed as if it had run.
    """
    said = BufferingHandler(10_000)
    logger = logging.getLogger("openlm")
    logger.addHandler(said)
    logger.setLevel(logging.INFO)
    settings = {"cuda_paths": _fast_mode(bench) if path else "off"} | settings
    options.setdefault("device", bench.device)
    runs = [
        openlm.evaluate(task, settings=settings, **options)
        for _ in range(1 + min(3, bench.repeats))
    ][1:]
    logger.removeHandler(said)
    if path is not None and not any(f": {path}" in one.getMessage() for one in said.buffer):
        sys.exit(f"the {path} path did not run: {[one.getMessage() for one in said.buffer]}")
    return median(x["test/seconds_per_instance"] * x["test/instances"] for x in runs), runs[0]


def _row(work: str, fast: float, other: str, slow: float, target: int | None = None) -> list[str]:
    verdict = "" if target is None else f"{target}: {'met' if slow / fast >= target else 'MISSED'}"
    return [work, duration(fast), other, duration(slow), ratio(slow / fast), verdict]


def training(bench: Bench, folder: Path) -> Rows:
    yield _training_row(bench, folder, "openxor", bench.size(512, 32), TRAINING_TARGET)
    yield _training_row(bench, folder, "cvrp", bench.size(50, 3), None)


def _training_row(
    bench: Bench, folder: Path, task: str, length: int, target: int | None
) -> list[str]:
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
            "data.test_length": min(length, 32),
            "data.val_size": 2,
        }
        size: Any = {"length": length, "steps": bench.size(1000, 8)}
        run = folder / f"{task}-{mode}"
        openlm.train(
            task, batch_size=batch, device=bench.device, folder=run, settings=settings, **size
        )
        if mode != "off" and "replay" not in read_json(run / "run.json")["paths"]:
            sys.exit(f"the training step was not replayed: see {run}")
        rates = [row.get("train/instances_per_second") for row in read_curves(run / "curves.csv")]
        seconds[mode] = batch / median(list(filter(None, rates))[1:])
    fast = seconds[_fast_mode(bench)]
    return _row(f"a training step of {task}", fast, "off", seconds["off"], target)


def rollouts(bench: Bench) -> Rows:
    policy = openlm.load_policy()
    network: Any = policy.network.to(bench.device)
    length = bench.size(2048, 40)
    for rows, target in (
        (bench.size(1024, 2), FEW_ROLLOUTS_TARGET),
        (bench.size(65_536, 4), MANY_ROLLOUTS_TARGET),
    ):
        instances = openlm.generate(length, count=rows, device=bench.device)
        bits = instances.bits
        work = partial(solve, policy, instances)
        runs: dict[str, Any] = {
            "fast": _under(_fast_mode(bench), "kernel", work),
            "off": _under("off", None, work),
            "a copy of the input": partial(torch.empty_like(bits).copy_, bits),
        }
        if _jax_platform() == ("gpu" if bench.device.type == "cuda" else "cpu"):
            runs["JAX with the table"] = peers.jax_table_loop(network, instances)
            runs["JAX with the network"] = peers.jax_loop(network, instances, False)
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
    size = {"length": bench.size(2048, 160), "count": bench.size(1024, 2)}
    slow, expected = _evaluate(bench, None, "openxor", {"rollout": "step"}, **size)
    for compile in (False, True)[: 1 + (bench.device.type == "cuda")]:
        settings = {"rollout": "step", "compile": compile}
        fast, figures = _evaluate(bench, "replay", "openxor", settings, **size)
        require(figures["test/exact_accuracy"] == expected["test/exact_accuracy"], "the accuracy")
        yield _row("the step loop" + ", compiled" * compile, fast, "off", slow, STEP_LOOP_TARGET)


def _beside_cores(
    bench: Bench, task: str, what: str, target: int | None, settings: dict[str, object], **size: Any
) -> list[str]:
    settings = {
        "task.tries": bench.size(256, 1),
        "task.max_flips": bench.size(10_000, 20),
    } | settings
    fast, on_gpu = _evaluate(bench, "kernel", task, settings, **size)
    slow, on_cpu = _evaluate(bench, None, task, settings, device="cpu", **size)
    require(flips_in(on_gpu) == flips_in(on_cpu), "the number of steps")
    cores = f"{torch.get_num_threads()} CPU threads"
    return _row(f"{flips_in(on_gpu):,} {what}", fast, cores, slow, target)


def search(bench: Bench) -> Rows:
    """The formulas have too many clauses to satisfy, so every search makes all of its flips."""
    size = {"length": 400, "density": 5, "count": bench.size(64, 2)}
    yield _beside_cores(bench, "sat", "flips", SEARCH_TARGET, {}, **size)


def program_search(bench: Bench) -> Rows:
    size = {"length": bench.size(1000, 50), "count": bench.size(16, 2), "solver": "weighting"}
    yield _beside_cores(
        bench, "binary_program", "steps on covers", None, {"task.family": "cover"}, **size
    )


def beam(bench: Bench) -> Rows:
    """One random cube. The two devices round differently, so their solutions may differ."""
    width = bench.size(2**18, 16)
    settings = {"task.puzzle": "cube3", "solver.width": width}
    size = {"length": bench.size(1000, 3), "count": 1, "solver": "beam"}
    seconds = []
    for device in (bench.device, CPU):
        taken, figures = _evaluate(
            replace(bench, repeats=1), None, "puzzle", settings, device=device, **size
        )
        require(figures["test/solved_rate"] == 1, "the solution")
        seconds.append(taken)
    cores = f"{torch.get_num_threads()} CPU threads"
    yield _row(f"a cube at width {width:,}", seconds[0], cores, seconds[1])


def routes(bench: Bench) -> Rows:
    """The bundled policy from all starts. On a CPU its decisions run in a compiled loop."""
    size = {"length": bench.size(100, 27), "count": bench.size(1024, 1)}
    fast, replayed = _evaluate(bench, "replay", "cvrp", {}, **size)
    cores = f"{torch.get_num_threads()} CPU threads"
    for name, device in (("off", bench.device), (cores, CPU)):
        slow, plain = _evaluate(bench, None, "cvrp", {}, device=device, **size)
        require(abs(replayed["test/cost"] / plain["test/cost"] - 1) < 1e-3, "the cost")
        yield _row(f"{size['count']:,} instances of {size['length']} customers", fast, name, slow)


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
        "Routes": routes(bench),
    }
    note = " (emulated: these times mean nothing)" * args.emulate
    tables = (Table(title + note, HEADER, list(rows)) for title, rows in parts.items())
    publish(tables, folder, device)
    if failed:
        sys.exit("the CUDA tests failed: see the start of this output")


if __name__ == "__main__":
    main()
