"""Policies trained on one search task, or on the mix, and tested on all three."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import openlm
from benchmarks.results.study import QUIET, Study, measure, with_interval
from benchmarks.speed.harness import Table

# The same network, objective and number of steps for all. Each has its size and density.
TASKS = {"sat": (400, 4.15), "coloring": (200, 4.4), "maxcut": (100, 6)}
NAMES = {"sat": "SAT", "coloring": "colouring", "maxcut": "Max-Cut", "mix": "the mix"}
FIGURES = {"sat": "mean_unsatisfied", "coloring": "mean_unsatisfied", "maxcut": "mean_cut"}
HEADER = ["SAT: clauses left", "colouring: conflicts left", "Max-Cut: cut"]
_ALIKE = {
    "task.features": 24,
    "task.stay": True,
    "task.train_flips": None,
    "task.train_flips_per_variable": 50,
    "data.curriculum": None,
    "data.train_size": None,
    "optimizer.weight_decay": 0.1,
}


def matrix(study: Study) -> Iterator[Table]:
    steps = study.size(200, 1)
    brief = study.size(20, 1)

    def train(task: str, seed: int, steps: int, start: Any = None) -> Any:
        length, density = TASKS.get(task, (200, None))
        return openlm.train(
            task,
            network="mlp_8",
            objective="es",
            length=study.size(length, 20),
            density=density,
            steps=steps,
            batch_size=1,
            lr=0.02,
            seed=seed,
            init_from=start,
            device="cpu",
            settings=QUIET | _ALIKE,
        )

    def test(policy: Any, task: str) -> float:
        settings = {"task.tries": 1, "task.max_flips": None, "task.flips_per_variable": 100}
        size = {"length": study.size(2000, 20), "count": study.size(8, 1)}
        figures = measure(policy, task=task, density=TASKS[task][1], settings=settings, **size)
        return float(figures[FIGURES[task]])

    direct: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    tuned: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for seed in range(study.size(3, 1)):
        policies = {"nothing": train("mix", seed, 0)}
        policies |= {NAMES[task]: train(task, seed, steps) for task in NAMES}
        for (source, policy), task in ((one, task) for one in policies.items() for task in TASKS):
            direct[source][task].append(test(policy, task))
            if source not in (NAMES[task], NAMES["mix"]):
                tuned[source][task].append(test(train(task, seed, brief, policy), task))
    for title, first, results in (
        (f"Transfer, after {steps} steps of training", "trained on", direct),
        (f"After {brief} more steps on the task that is tested", "started from", tuned),
    ):
        rows = [
            [source, *(with_interval(row[task]) if row[task] else "" for task in TASKS)]
            for source, row in results.items()
        ]
        yield Table(title, [first, *HEADER], rows)
