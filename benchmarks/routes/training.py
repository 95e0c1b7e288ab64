"""Training on 50 uniform customers, beside RL4CO's POMO with a network of the same size."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import TypedDict

import numpy as np

import openlm
from benchmarks.results.study import QUIET, TEST_SEED, TUNING_SEED, with_interval
from benchmarks.routes.study import Study
from benchmarks.speed.harness import Table
from openlm.evaluation.sets import GeneratedSet
from openlm.runs.folder import read_json
from openlm.tasks.cvrp.task import CVRP

_POMO_GRID = [
    {"lr": lr, "batch": batch, "tries": tries}
    for batch, tries, rates in (
        (24, 16, (1e-3, 3e-3, 1e-2)),
        (8, 16, (1e-3, 3e-3)),
        (8, 50, (1e-3, 3e-3)),
        (48, 16, (3e-3,)),
        (48, 8, (3e-3,)),
    )
    for lr in rates
]
_REINFORCE = {"objective": "reinforce", "objective.tries": 16}
_OURS: list[tuple[str, int, dict[str, object]]] = [
    ("`task=cvrp`", 0, {}),
    ("`task=cvrp`", 15, {}),
    ("`task=cvrp`", 60, {}),
    ("without the prior", 0, {"model.prior": False}),
    ("without the prior", 15, {"model.prior": False}),
    ("without the prior", 60, {"model.prior": False}),
    ("with REINFORCE", 60, _REINFORCE),
    ("with REINFORCE, without the prior", 60, _REINFORCE | {"model.prior": False}),
    ("with self-imitation", 60, {"objective": "self_imitation", "objective.tries": 16}),
]


class Trained(TypedDict):
    steps: int
    seconds: float
    weights: int
    costs: list[float]  # of each test instance: the best greedy try over all starts


def beside_pomo(study: Study) -> Iterator[Table]:
    size = {"length": study.size(50, 5), "count": study.size(128, 2)}
    limit = study.size(1.0, 0.01)
    reference = study.measured(
        {"what": "reference"}, partial(_reference, size, limit), limit * size["count"]
    )
    header = ["", "weights", "seconds", "steps a second", "gap, %"]
    table = Table(f"The gap to PyVRP on {size['count']} instances of {size['length']}", header)
    seeds = range(study.size(3, 1))

    def add(name: str, seconds: int, runs: list[Trained]) -> None:
        gaps = [100 * fmean(np.divide(run["costs"], reference) - 1) for run in runs]
        rate = with_interval([run["steps"] / run["seconds"] for run in runs]) if seconds else ""
        row = [name, f"{runs[0]['weights']:,}", str(seconds), rate, with_interval(gaps, 2)]
        table.rows.append(row)

    if study.rl4co_python is None:
        print("RL4CO is left out, as there is no --rl4co-python", file=sys.stderr)
    else:
        pomo = partial(_measure_pomo, study, size)
        tuned = min(_POMO_GRID, key=lambda x: fmean(pomo(TUNING_SEED, 60, 0, x)["costs"]))
        add(f"RL4CO's POMO, {tuned}", 600, [pomo(TEST_SEED, 600, seed, tuned) for seed in seeds])
    for name, seconds, settings in [("`task=cvrp`", 1, {})] if study.quick else _OURS:
        key = {"what": "training", "seconds": seconds, "settings": settings}
        work = partial(_train, size, seconds, settings)
        add(
            name,
            seconds,
            [study.measured(key | {"seed": x}, partial(work, x), seconds) for x in seeds],
        )
    yield table


def _costs(policy: object, size: dict[str, int], **options: object) -> list[float]:
    lines = openlm.predict(policy, seed=TEST_SEED, device="cpu", **size, **options)  # type: ignore[arg-type]
    return [line["cost"] for line in lines]


def _reference(size: dict[str, int], seconds: float) -> list[float]:
    return _costs("cvrp", size, solver="pyvrp", time_limit=seconds)


def _train(size: dict[str, int], seconds: int, settings: dict[str, object], seed: int) -> Trained:
    limits: dict[str, object] = {
        "trainer.max_steps": -1 if seconds else 0,
        "trainer.max_time": f"00:00:{seconds // 60:02}:{seconds % 60:02}" if seconds else None,
        "trainer.limit_val_batches": 0,
        "data.test_size": 1,
        "data.curve_lengths": [],
    }
    with tempfile.TemporaryDirectory() as folder:
        policy = openlm.train(
            "cvrp",
            length=size["length"],
            seed=seed,
            device="cpu",
            folder=folder,
            settings=QUIET | limits | settings,
        )
        steps = read_json(Path(folder, "metrics.json"))["train/steps"]
    weights = sum(weight.numel() for weight in policy.network.parameters())
    return {"steps": steps, "seconds": seconds, "weights": weights, "costs": _costs(policy, size)}


def _measure_pomo(
    study: Study, size: dict[str, int], instances: int, seconds: int, seed: int, recipe: dict
) -> Trained:
    batch = GeneratedSet(CVRP(), instances, "test", size["length"], 0, size["count"])
    made = batch.batch(range(size["count"])).instances
    path = study.folder / f"uniform-{instances}.npz"
    np.savez(path, points=made.points, shares=made.demands / made.capacity[:, None])
    settings = {"seconds": seconds, "seed": seed, **recipe}
    words = [str(study.rl4co_python), str(Path(__file__).with_name("pomo.py")), str(path)]
    work = partial(_last_line, [*words, json.dumps(settings)], seconds)
    return study.measured({"what": "pomo", "instances": instances, **settings}, work, seconds)


def _last_line(words: list[str], seconds: int) -> Trained:
    done = subprocess.run(words, stdout=subprocess.PIPE, check=True, timeout=seconds + 300)
    trained: Trained = json.loads(done.stdout.splitlines()[-1])
    return trained
