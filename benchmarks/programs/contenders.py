"""One run of one solver on one file. Every cost is our verifier's."""

import io
import json
import subprocess
import sys
import tempfile
import time
from contextlib import closing, redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

import numpy as np
import torch

import openlm
from benchmarks.programs import peer
from benchmarks.programs.mps import write_mps
from openlm import cli
from openlm.problems.mixed.model import Model
from openlm.problems.mixed.operators import Slice, verified
from openlm.problems.mixed.problem import MixedProblem
from openlm.problems.programs.highs import Highs
from openlm.problems.reading import read_records

CHOOSERS = {
    "tuned": "network",
    "bundled": "network",
    "uniform": "uniform",
    "bandit": "bandit",
    "local search": "none",
}
# Each peer is tried with these on a family's tuning files, and then runs with the better.
SETTINGS = {
    "HiGHS": ("default", "heuristics"),
    "SCIP": ("heuristics", "default"),
    "CP-SAT": ("8 workers", "default"),
    "Local-MIP": ("default",),
}
_SECONDS_TO_SPARE = 20  # for a peer to read its file, and to notice its limit


class Run(TypedDict):
    cost: float | None  # all the programs are minimised
    history: list[tuple[float, float]]  # the seconds and the cost of each better solution


def run_ours(name: str, ckpt: Path | None, path: Path, seconds: float, seed: int) -> Run:
    """On one core. The local search alone has no cost for a program that it refuses."""
    settings = {"task.chooser": CHOOSERS[name], "ckpt_path": str(ckpt or "bundled")}
    task = "maxsat" if ".wcnf" in path.suffixes else "mip"
    if name == "local search" and task == "mip":
        (record,) = read_records(MixedProblem(), path, for_policy=False)
        if isinstance(record.data.form, str):
            return Run(cost=None, history=[])
    (line,) = openlm.predict(task, path, time_limit=seconds, seed=seed, settings=settings)
    return Run(cost=line["cost"], history=[])


def run_command(path: Path, seconds: float, seed: int, cores: int) -> Run:
    """`openlm solve`, with the time at which it shows each cost. Its reading is counted."""
    history, started = [], time.monotonic()

    class Watcher(io.StringIO):
        def write(self, text: str) -> int:
            if ": cost " in text:
                history.append((time.monotonic() - started, float(text.split()[-1])))
            return len(text)

    torch.set_num_threads(cores)
    with redirect_stdout(io.TextIOWrapper(io.BytesIO())), redirect_stderr(Watcher()):
        cli.main(["solve", str(path), f"--time-limit={seconds}", f"--seed={seed}"])
    torch.set_num_threads(1)
    return Run(cost=history[-1][1] if history else None, history=history)


def run_peer(name: str, setting: str, path: Path, seconds: float, seed: int, cores: int) -> Run:
    (record,) = read_records(MixedProblem(), path, for_policy=False)
    program = record.data.program
    with tempfile.TemporaryDirectory() as folder:
        given, result = Path(folder, "program.mps"), Path(folder, "result.json")
        write_mps(replace(program.linear, names=None), given)
        job = peer.Job(name, setting, str(given), seconds, seed, cores, str(result))
        command = [sys.executable, "-P", peer.__file__, json.dumps(job._asdict())]
        with suppress(subprocess.TimeoutExpired):
            limit = seconds + _SECONDS_TO_SPARE
            subprocess.run(command, stdout=subprocess.DEVNULL, check=True, timeout=limit)
        if not result.exists():
            return Run(cost=None, history=[])
        found = json.loads(result.read_text())
    # A peer's answer is mended as ours are, if it leans on a wider tolerance than the verifier's.
    with closing(Highs()) as highs:
        mending = Slice(None, _SECONDS_TO_SPARE, 0, highs, lambda: False)
        x = verified(Model(program), [np.array(found["values"])], mending)
    constant = program.sign * program.linear.constant
    history = [(at, cost + constant) for at, cost in found["history"]]
    return Run(cost=None if x is None else program.sign * float(program.cost(x)), history=history)
