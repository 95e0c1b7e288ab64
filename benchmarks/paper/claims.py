"""Small measurements of the paper's theorems. Each gives rows of (measurement, result)."""

import time
from collections.abc import Iterator
from typing import cast

import torch
from torch import Tensor

import openlm
from benchmarks.paper.intervals import with_interval
from openlm.core.batch import Context
from openlm.evaluation.sets import GeneratedSet
from openlm.rollout.loop import rollout
from openlm.rollout.random import Random
from openlm.tasks.openxor.baselines import backtrack
from openlm.tasks.openxor.exact import solve_exactly
from openlm.tasks.openxor.instances import Answers
from openlm.tasks.openxor.task import OpenXOR

Rows = Iterator[tuple[str, str]]


def exact_solver_time() -> Rows:
    for length in (10_000, 100_000, 1_000_000, 10_000_000):
        instances = openlm.generate(length, 0.01, 1)
        times = []
        for _ in range(5):
            started = time.perf_counter()
            solution = solve_exactly(instances)
            times.append(time.perf_counter() - started)
        valid = "valid" if openlm.verify(instances, solution.ops).all() else "INVALID"
        yield (
            f"exact solver, n={length:,}, k={length // 100:,}",
            f"{1e3 * min(times):.2g} ms, {valid}",
        )


def random_success() -> Rows:
    for checkpoints in (1, 3, 5):
        instances = GeneratedSet(OpenXOR(), 0, "test", 512, checkpoints / 512, 20_000)
        batch = instances.batch(range(len(instances)))
        solved = openlm.verify(
            batch.instances, cast(Answers, Random().solve(Context(OpenXOR()), batch)).ops
        )
        bound = 100 * 2.0**-checkpoints
        yield (
            f"random, % solved, n=512, k={checkpoints}",
            f"{with_interval(solved)}; 2^-k is {bound:.1f}",
        )


def one_line_greedy_rule() -> Rows:
    task = OpenXOR(window=1)

    def xor_if_different(features: Tensor) -> Tensor:
        accumulator, _, required = features[..., :3].unbind(-1)
        return torch.stack([accumulator == required, accumulator != required], -1).float()

    batch = GeneratedSet(task, 0, "test", 2048, 0.01, 2000).batch(range(2000))
    answers = rollout(Context(task, xor_if_different), batch)
    solved = openlm.verify(batch.instances, answers.ops)
    verdict = "proved" if task.certify(xor_if_different, torch.device("cpu")) else "refuted"
    rule = "XOR when the accumulator differs from the next required value, % solved"
    yield rule, f"{with_interval(solved)}; {verdict} for every length"


def backtracking_after_zeros() -> Rows:
    for zeros in (5, 10, 20):
        _, nodes = backtrack(b"\1" + bytes(zeros), [(zeros + 1, 1)], 10**8)
        yield f"backtracking nodes, a 1 then {zeros} zeros, target 1, k=0", f"{nodes:,}"


def rows() -> list[tuple[str, str]]:
    parts = exact_solver_time, random_success, one_line_greedy_rule, backtracking_after_zeros
    return [row for part in parts for row in part()]
