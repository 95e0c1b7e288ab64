"""The bundled Max-Cut policy beside simulated annealing, ours and D-Wave's."""

import json
import time
from collections.abc import Iterator
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from statistics import fmean

import openlm
from benchmarks.results.study import TEST_SEED, TUNING_SEED, Study, measure, solve
from benchmarks.speed.harness import Table, duration
from openlm.problems.reading import read_records
from openlm.tasks.maxcut.task import MaxCut

BEST_KNOWN = {
    "G1": 11_624,
    "G6": 2178,
    "G11": 564,
    "G14": 3064,
    "G22": 13_359,
    "G43": 6660,
    "G55": 10_299,
    "G70": 9595,
}
PI_GNN = {"G14": 3026, "G22": 13_181, "G55": 10_138, "G70": 9421}  # Schuetz et al., 2022
BIQ_MAC = {
    "w09_100.0": 2121,
    "pw09_100.0": 13_585,
    "t2g20_5555": 24_838_942,
    "t3g7_5555": 28_302_918,
}


def tuning(study: Study) -> Iterator[Table]:
    colds = (4, 8, 16)
    table = Table("Tuning annealing: the mean cut", ["hot", *(f"cold {cold}" for cold in colds)])
    cuts = {
        (hot, cold): measure(
            "maxcut",
            solver="annealing",
            length=study.size(1000, 30),
            count=study.size(24, 1),
            seed=TUNING_SEED,
            settings={"task.variety": 1.0, "solver.hot": hot, "solver.cold": cold},
        )["mean_cut"]
        for hot, cold in product((1, 2, 3), colds)
    }
    table.rows = [[str(hot), *(f"{cuts[hot, cold]:,.1f}" for cold in colds)] for hot in (1, 2, 3)]
    yield table


def files(study: Study) -> Iterator[Table]:
    sweeps = study.size(200, 1)
    tries = study.size(20, 1)
    paths = sorted(study.files("gset/G*"), key=lambda path: int(path.name[1:]))
    names = ["learned", "annealing, equal steps", "annealing, equal time"]
    others = study.policies_for("maxcut")
    names += [f"{path}, equal time" for path in others]
    if has_dwave := find_spec("dwave") is not None:
        names.append("dwave-samplers, equal steps")
    else:
        print("dwave-samplers is left out: install the 'annealing' extra.\n")
    table = Table(
        f"Gset: the best of {tries} tries at {sweeps} steps a vertex",
        ["graph", "best known", "PI-GNN", *names],
    )

    def run(path: Path, solver: str | Path, sweeps: int) -> tuple[float, float]:
        """A `solver` that is a path is a policy's ckpt."""
        settings = {"task.tries": tries, "task.flips_per_variable": sweeps}
        if isinstance(solver, Path):
            figures = measure(openlm.load_policy(solver), path, settings=settings)
        else:
            figures = measure("maxcut", path, solver=solver, settings=settings)
        return figures["best_cut"], figures["seconds_per_instance"]

    gaps = []
    for path in (path for path in paths if path.name in BEST_KNOWN):
        results = [run(path, "policy", sweeps), run(path, "annealing", sweeps)]
        rivals: list[str | Path] = ["annealing", *others]
        for rival in rivals:
            fitted = sweeps
            result = run(path, rival, fitted)
            for _ in range(2):  # the first guess is off, as a fixed cost is part of the time
                fitted = max(1, round(fitted * results[0][1] / result[1]))
                result = run(path, rival, fitted)
            results.append(result)
        if has_dwave:
            results.append(_dwave(path, sweeps, tries))
        known = BEST_KNOWN[path.name]
        published = f"{PI_GNN[path.name]:,}" if path.name in PI_GNN else ""
        cells = [f"{cut:,.0f} ({duration(seconds)})" for cut, seconds in results]
        table.rows.append([path.name, f"{known:,}", published, *cells])
        gaps.append([1 - cut / known for cut, _ in results])
    means = (f"{fmean(column):.2%}" for column in zip(*gaps, strict=True))
    table.rows.append(["mean gap", "", "", *means])
    yield table


def weighted(study: Study) -> Iterator[Table]:
    seconds = study.size(10, 0.1)
    title = f"Biq Mac: the cuts of three seeds in {seconds} s"
    table = Table(title, ["graph", "optimum", "learned", "annealing"])

    def cell(path: Path, solver: str) -> str:
        flags = f"--solver={solver}", f"--time-limit={seconds}", "--task=maxcut"
        cuts = [json.loads(solve(path, *flags, "--seed", seed)[1])["cut"] for seed in range(3)]
        return f"optimal in {cuts.count(BIQ_MAC[path.name])} of 3; at least {min(cuts):,}"

    for path in study.files(*(f"biqmac/{name}" for name in BIQ_MAC)):
        cells = (cell(path, solver) for solver in ("policy", "annealing"))
        table.rows.append([path.name, f"{BIQ_MAC[path.name]:,}", *cells])
    yield table


def _dwave(path: Path, sweeps: int, tries: int) -> tuple[float, float]:
    from dwave.samplers import SimulatedAnnealingSampler

    (record,) = read_records(MaxCut(), path, for_policy=False)
    graph = record.data
    couplings = dict(zip(map(tuple, graph.ends.tolist()), graph.weights.tolist(), strict=True))
    started = time.perf_counter()
    samples = SimulatedAnnealingSampler().sample_ising(
        {}, couplings, num_reads=tries, num_sweeps=sweeps, seed=TEST_SEED
    )
    return (graph.weights.sum() - samples.first.energy) / 2, time.perf_counter() - started
