"""Imitation, REINFORCE and PPO on OpenXOR, against the steps of the environment."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import openlm
from benchmarks.results.study import QUIET, Study, with_interval
from benchmarks.speed.harness import Table
from openlm.report.statistics import Estimate
from openlm.runs.folder import RunFolder, read_curves

LENGTH, BATCH = 32, 16
# Each one's name, its settings, and the rollouts of an instance that a training step pays for.
OBJECTIVES: dict[str, tuple[str, dict[str, Any], float]] = {
    "imitation": ("imitation", {}, 1),
    "reinforce": ("REINFORCE", {"objective.tries": 8}, 8),
    "ppo": ("PPO", {"objective.epochs": 4}, 1 / 4),
}


def curves(study: Study) -> Iterator[Table]:
    header = ["objective", "exact at n=2048, %", "seconds", "environment steps"]
    table = Table("OpenXOR, over seeds", header)
    steps = study.size(400, 8)
    figure = Figure(figsize=(6.5, 3.6), layout="constrained")
    axes = figure.subplots()
    for objective, (name, own, rollouts) in OBJECTIVES.items():
        finals = []
        seconds = []
        lines = []
        for seed in range(study.size(5, 1)):
            folder = study.folder / f"{objective}-{seed}"
            started = time.perf_counter()
            settings = {
                "trainer.val_check_interval": study.size(2, 4),
                "data.curve_lengths": [],
                "data.test_size": study.size(1000, 2),
            }
            openlm.train(
                "openxor",
                objective=objective,
                length=LENGTH,
                density=0.1,
                batch_size=BATCH,
                steps=steps,
                lr=0.001,
                seed=seed,
                folder=folder,
                settings=QUIET | settings | own,
            )
            seconds.append(time.perf_counter() - started)
            finals.append(100 * RunFolder(folder).metrics()["test/exact_accuracy"])
            rows = [x for x in read_curves(folder / "curves.csv") if "val/exact_accuracy" in x]
            lines.append([100 * row["val/exact_accuracy"] for row in rows])
        spent = np.array([row["step"] for row in rows]) * LENGTH * BATCH * rollouts
        estimates = [Estimate.of(column) for column in zip(*lines, strict=True)]
        axes.plot(spent, [one.mean for one in estimates], label=name)
        axes.fill_between(spent, *np.clip([one.interval for one in estimates], 0, 100).T, alpha=0.2)
        table.rows.append(
            [name, with_interval(finals), with_interval(seconds), f"{spent[-1]:,.0f}"]
        )
    axes.set(xscale="log", xlabel="environment steps", ylabel="exact on validation, %")
    axes.legend(frameon=False)
    figure.savefig(study.folder / "objectives.png", dpi=100)
    yield table
