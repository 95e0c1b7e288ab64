"""The paper's comparison on OpenXOR: a transformer on the raw instance, beside the state."""

import time
from collections.abc import Iterator

import openlm
from benchmarks.paper.intervals import wilson
from benchmarks.results.study import QUIET, Study, measure
from benchmarks.speed.harness import Table, duration

CONTENDERS: dict[str, dict[str, object]] = {
    "transformer": {"model": "transformer"},
    "OpenLM, with the same teacher": {"task.teacher": "backtracking"},
    "OpenLM": {},
}


def beside_the_state(study: Study) -> Iterator[Table]:
    lengths, count = study.size((512, 1024, 2048), (16,)), study.size(100, 2)
    header = ["", "weights", "training", *(f"n={n:,}" for n in lengths), "for one of the longest"]
    table = Table(f"Percent exact (and of checkpoints) on {count} instances", header)
    quick = study.size({}, {"trainer.max_steps": 1, "data.length": 16})
    for name, settings in CONTENDERS.items():
        started = time.perf_counter()
        policy = openlm.train("openxor", device="cpu", settings=QUIET | settings | quick)
        weights = sum(weight.numel() for weight in policy.network.parameters())
        row = [name, f"{weights:,}", duration(time.perf_counter() - started)]
        for length in lengths:
            figures = measure(policy, length=length, count=count)
            exact, (low, high) = figures["exact_accuracy"], wilson(figures["exact_accuracy"], count)
            checkpoints = 100 * figures["checkpoint_accuracy"]
            row.append(f"{100 * exact:.0f} [{100 * low:.0f}, {100 * high:.0f}] ({checkpoints:.1f})")
        table.rows.append([*row, duration(figures["seconds_per_instance"])])
    yield table
