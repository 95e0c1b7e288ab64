"""Time the main job with the OpenLM of any checkout, for `checkouts.py`.

Run it as `python -m benchmarks.speed.worker CHECKOUT`. It reads a job's name and sizes from each
line of standard input, and answers with a line of JSON. It imports OpenLM only once the checkout
is first on the path, and uses only what every release since format 2 has.
"""

import hashlib
import json
import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import median

import torch
from torch import Tensor

Measurement = dict[str, float | str | None]  # "seconds", "peak_bytes" and a digest of the "result"


@cache
def _rollout_jobs(rows: int, length: int) -> dict[str, Callable[[], tuple[Tensor, Tensor]]]:
    import openlm
    from openlm.core.batch import Context
    from openlm.evaluation.sets import GeneratedSet
    from openlm.rollout import rollout

    policy = openlm.load_policy()
    instances = GeneratedSet(policy.task, 0, "test", length, 0.01, rows)
    batch = instances.batch(range(rows))
    greedy = Context(policy.task, policy.network)

    def solve(context: Context) -> tuple[Tensor, Tensor]:
        answers = rollout(context, batch)
        return answers.ops, policy.task.verify(batch.instances, answers).solved

    def generate() -> tuple[Tensor, Tensor]:
        made = instances.batch(range(rows)).instances
        return made.bits, made.values

    return {
        "greedy": lambda: solve(greedy),
        "sampled": lambda: solve(replace(greedy, sample=True)),
        "generate": generate,
    }


def _time_rollouts(job: str, rows: int, length: int, quick: bool) -> Measurement:
    from benchmarks.speed.harness import Bench

    work = _rollout_jobs(rows, length)[job]
    timing = Bench(torch.device("cpu"), 1, quick).race({job: work})[job]
    digest = hashlib.sha256(b"".join(tensor.numpy().tobytes() for tensor in timing.result))
    return {"seconds": timing.median, "peak_bytes": timing.peak_bytes, "result": digest.hexdigest()}


def _time_training(rows: int, length: int, quick: bool) -> Measurement:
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
            length=length,
            batch_size=rows,
            steps=5 * interval,
            device="cpu",
            folder=folder,
            settings=settings,
        )
        rates = [
            row["train/instances_per_second"] for row in read_curves(Path(folder, "curves.csv"))
        ]
    return {"seconds": rows / median(rates[1:]), "peak_bytes": None, "result": None}


def main() -> None:
    checkout = Path(sys.argv[1]).resolve()
    sys.path.insert(0, str(checkout))
    from openlm.runs import devices

    if checkout not in Path(devices.__file__).parents:
        sys.exit(f"{checkout} is not a checkout of OpenLM")
    devices.keep_freed_memory()
    for line in sys.stdin:
        job, *sizes = json.loads(line)
        with redirect_stdout(None):
            measured = _time_training(*sizes) if job == "train" else _time_rollouts(job, *sizes)
        print(json.dumps(measured), flush=True)


if __name__ == "__main__":
    main()
