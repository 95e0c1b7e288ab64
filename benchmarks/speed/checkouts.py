"""What a user calls, beside another checkout of OpenLM. Each has a process, and they take turns."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from benchmarks.speed.harness import Bench, Table, Timing, ratio, require

_THIS_CHECKOUT = Path(__file__).parents[2]


def beside(bench: Bench, other: Path) -> Iterator[Table]:
    many, batch, size = bench.size(1024, 4), bench.size(64, 4), bench.size(2000, 20)
    jobs = {
        f"openlm.solve and verify, {many:,} instances at n={2 * many:,}": ("rollout", many),
        "openlm.generate, the same": ("generate", many),
        f"openlm.train, a step at batch {batch}": ("train", batch),
        "openlm.predict, again on three variables": ("predict", 100),
        "openlm solve, a tiny formula": ("formula.cnf", 100),
        "openlm solve, a tiny program": ("program.lp", 100),
        f"openlm.predict, {size:,} variables: SAT": ("sat policy 5", size),
        "the same, probSAT": ("sat probsat 5", size),
        "the same, colouring": ("coloring policy 6", size),
        "the same, TabuCol": ("coloring tabucol 6", size),
        "the same, Max-Cut": ("maxcut policy 6", size),
        "the same, binary programs": ("binary_program policy 0", size),
    }
    header = ["", "here", "range", "there", "range", "times faster"]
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
                [name, *here.cells()[:2], *there.cells()[:2], ratio(there.median / here.median)]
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
    return Timing([measured["seconds"]], None, measured["result"])
