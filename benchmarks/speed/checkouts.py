"""The main job beside another checkout of OpenLM. Each has a process, and they take turns."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from benchmarks.speed.harness import Bench, Table, Timing, ratio, require

_THIS_CHECKOUT = Path(__file__).parents[2]


def beside(bench: Bench, other: Path) -> Iterator[Table]:
    many = bench.size(1024, 4)
    length = bench.size(2048, 32)
    batch = bench.size(64, 4)
    train_length = bench.size(512, 32)
    long = bench.size(2**21, 64)
    jobs = {
        f"{many:,} greedy rollouts at n={length:,}, verified": ("greedy", many, length),
        "the same, sampled": ("sampled", many, length),
        "generating them": ("generate", many, length),
        f"one greedy rollout at n={long:,}, verified": ("greedy", 1, long),
        f"a training step at batch {batch}, under Lightning": ("train", batch, train_length),
    }
    header = ["", "here", "range", "peak memory", "there", "range", "peak memory", "times faster"]
    table = Table(f"Beside the checkout {other.name}", header)
    with ExitStack() as stack:
        workers = [stack.enter_context(_start(path)) for path in (_THIS_CHECKOUT, other)]
        for name, job in jobs.items():
            request = json.dumps([*job, bench.quick])
            turns = [[_ask(worker, request) for worker in workers] for _ in range(bench.repeats)]
            here, there = (
                Timing([one.median for one in own], own[-1].peak_bytes, own[-1].result)
                for own in zip(*turns, strict=True)
            )
            require(here.result == there.result, name)
            table.rows.append(
                [name, *here.cells(), *there.cells(), ratio(there.median / here.median)]
            )
    yield table


def _start(checkout: Path) -> "subprocess.Popen[str]":
    command = [sys.executable, "-m", "benchmarks.speed.worker", str(checkout.resolve())]
    return subprocess.Popen(
        command, cwd=_THIS_CHECKOUT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )


def _ask(worker: "subprocess.Popen[str]", request: str) -> Timing:
    print(request, file=worker.stdin, flush=True)
    reply = worker.stdout.readline() if worker.stdout else ""
    if not reply:
        sys.exit("a checkout's process ended: see the message above")
    measured = json.loads(reply)
    return Timing([measured["seconds"]], measured["peak_bytes"], measured["result"])
