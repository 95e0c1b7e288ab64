"""Time the public functions and commands of any checkout of OpenLM, for `checkouts.py`.

Run it as `python -m benchmarks.speed.worker CHECKOUT`. It reads a job's name and size from each
line of standard input, and answers with a line of JSON. It imports OpenLM only once the checkout
is first on the path.
"""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir, redirect_stdout
from functools import cache, partial
from pathlib import Path
from statistics import median
from typing import Any

Measurement = dict[str, float | str]  # "seconds", and a digest of the "result"

TINY = {
    "formula.cnf": "p cnf 3 2\n1 -2 0\n2 3 0\n",
    "program.lp": "Minimize\n obj: 3 x + 4 y + 2 z\nSubject To\n a: x + y >= 1\n b: y + z >= 1\n"
    "Binary\n x y z\nEnd\n",
}


@cache
def _job(name: str, size: int) -> Callable[[], Any]:
    import openlm

    if name == "rollout":
        policy, instances = openlm.load_policy(), openlm.generate(2 * size, count=size)
        return lambda: (ops := openlm.solve(instances, policy), openlm.verify(instances, ops))
    if name == "generate":
        return lambda: [openlm.generate(2 * size, count=size).bits]
    if name == "predict":
        return partial(openlm.predict, "sat", "formula.cnf", max_flips=size)
    if name in TINY:
        command = [sys.executable, "-m", "openlm", "solve", name, f"--max-flips={size}"]
        return lambda: subprocess.run(command, capture_output=True, check=False).stdout.decode()
    task, solver, density = name.split()
    settings: dict[str, object] = {"task.tries": 2, "task.max_flips": 200 * size}
    chosen: Any = {"solver": solver, "density": float(density) or None, "settings": settings}
    return partial(openlm.predict, task, length=size, count=2, device="cpu", **chosen)


def _time(name: str, size: int, quick: bool) -> Measurement:
    made_before = _job.cache_info().misses
    work = _job(name, size)
    if _job.cache_info().misses != made_before and not quick:
        work()  # it compiles
    calls, started = 0, time.perf_counter()
    while not calls or time.perf_counter() - started < (0 if quick else 0.3):
        result, calls = work(), calls + 1
    seconds = (time.perf_counter() - started) / calls
    parts = (x.numpy().tobytes() if hasattr(x, "numpy") else repr(x).encode() for x in result)
    return {"seconds": seconds, "result": hashlib.sha256(b"".join(parts)).hexdigest()}


def _time_training(rows: int, quick: bool) -> Measurement:
    """By the run's own throughput under Lightning, without the interval that warms up."""
    import openlm
    from openlm.runs.folder import read_curves

    interval = 2 if quick else 100
    settings = {
        "trainer.enable_progress_bar": False,
        "trainer.log_every_n_steps": interval,
        "trainer.limit_val_batches": 0,
        "data.curve_lengths": [],
        "data.test_size": 1,
    }
    with tempfile.TemporaryDirectory() as folder:
        openlm.train(
            "openxor",
            length=8 * rows,
            batch_size=rows,
            steps=5 * interval,
            device="cpu",
            folder=folder,
            settings=settings,
        )
        rates = [
            row["train/instances_per_second"] for row in read_curves(Path(folder, "curves.csv"))
        ]
    return {"seconds": rows / median(rates[1:]), "result": ""}


def main() -> None:
    checkout = Path(sys.argv[1]).resolve()
    sys.path.insert(0, str(checkout))
    os.environ["PYTHONPATH"] = str(checkout)
    import openlm

    if checkout not in Path(openlm.__file__).parents:
        sys.exit(f"{checkout} is not a checkout of OpenLM")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, text in TINY.items():
            Path(name).write_text(text)
        for line in sys.stdin:
            job, *sizes = json.loads(line)
            with redirect_stdout(None):
                measured = _time_training(*sizes) if job == "train" else _time(job, *sizes)
            print(json.dumps(measured), flush=True)


if __name__ == "__main__":
    main()
