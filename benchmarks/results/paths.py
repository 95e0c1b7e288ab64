"""The learned shortest-path operator: how far it generalises, why, and what it costs."""

import time
from collections.abc import Iterator
from statistics import fmean
from typing import Any

import openlm
from benchmarks.results.study import QUIET, Study, measure
from benchmarks.speed.harness import Table, duration

TASK = "shortest_path"
SOURCES = (1, 700, 1400, 2100, 2800)
CHANGES: dict[str, dict[str, Any]] = {
    "none": {},
    "untrained": {"trainer.max_steps": 0},
    "sum in place of the minimum": {"model.aggregation": "sum"},
    "mean in place of the minimum": {"model.aggregation": "mean"},
    "biases": {"model.bias": True},
    "no residual": {"model.residual": False},
    "4 numbers a node": {"model.hidden_dim": 4},
    "10 iterations, as in training": {"task.iterations": 10},
}


def _train(study: Study, seed: int, changes: dict[str, Any]) -> Any:
    quick = study.size({}, {"trainer.max_steps": 1})
    return openlm.train(TASK, seed=seed, device="cpu", settings=QUIET | quick | changes)


def _cell(figures: list[dict[str, Any]]) -> str:
    nodes, graphs = (fmean(one[key] for one in figures) for key in ("node_accuracy", "solved_rate"))
    return f"{nodes:.3%} ({graphs:.0%})"


def _generated(study: Study, policy: Any, count: int) -> list[str]:
    size = {"length": study.size(1600, 16), "count": study.size(count, 1)}
    return [
        _cell([measure(policy, settings={"task.graphs": graphs}, **size)])
        for graphs in ("uniform", "grid")
    ]


def seeds(study: Study) -> Iterator[Table]:
    roads = study.files("roads/rome99.gr")
    header = ["seed", "training", "random, 1,600 nodes", "40 x 40 grid", *(x.stem for x in roads)]
    table = Table("Nodes right (whole graphs right)", header)
    for seed in range(study.size(5, 1)):
        started = time.perf_counter()
        policy = _train(study, seed, {})
        row = [str(seed), duration(time.perf_counter() - started), *_generated(study, policy, 32)]
        for path in roads:
            row.append(_cell([measure(policy, path, settings={"task.source": n}) for n in SOURCES]))
        table.rows.append(row)
    yield table


def ablation(study: Study) -> Iterator[Table]:
    header = ["change", "random, 1,600 nodes", "40 x 40 grid"]
    table = Table("One change at a time: nodes right (whole graphs right)", header)
    for name, changes in CHANGES.items():
        table.rows.append([name, *_generated(study, _train(study, 0, changes), 8)])
    yield table


def scale(study: Study) -> Iterator[Table]:
    header = ["graph", "nodes", "nodes right", "paths longer by", "learned", "SciPy's Dijkstra"]
    table = Table("The bundled policy against size", header)
    for graphs in ("uniform", "grid"):
        for length in study.size((1000, 10_000, 100_000), (16,)):
            size = {"length": length, "count": 3, "settings": {"task.graphs": graphs}}
            ours, theirs = (measure(TASK, solver=one, **size) for one in ("policy", "dijkstra"))
            cells = [f"{ours['node_accuracy']:.3%}", f"{ours['excess_length']:.0e}"]
            times = (duration(one["seconds_per_instance"]) for one in (ours, theirs))
            table.rows.append([graphs, f"{length:,}", *cells, *times])
    yield table
