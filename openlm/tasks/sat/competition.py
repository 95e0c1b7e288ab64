"""Solving one formula, and reporting it as the SAT competition asks."""

import math
import time
from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray

from openlm.core.noise import Noise
from openlm.networks.mlp import PolicyNetwork
from openlm.rollout.loop import step_loop
from openlm.tasks.sat.formulas import Formula, Formulas, collate
from openlm.tasks.sat.search import Answers
from openlm.tasks.sat.task import MAX_FLIPS, SAT

# Run lengths vary widely, so a few searches side by side find a model sooner than one long one.
# The number is fixed, so that the result follows from the seed on any machine.
SEARCHES = 4


def find_model(
    formula: Formula,
    network: PolicyNetwork,
    seed: int,
    max_flips: int | None,
    seconds: float | None,
) -> tuple[NDArray[np.int32] | None, str]:
    """A checked model or None, and a remark on how the search ended."""
    task = SAT(max_flips=MAX_FLIPS if max_flips is None else max_flips)
    rows = torch.zeros(SEARCHES, dtype=torch.int64)
    formulas = task.select(collate([formula], rows.device), rows)
    if formulas.has_empty_clause.any():
        return None, "the formula has an empty clause, which no assignment satisfies"
    noise = Noise.of(seed, "solve", torch.arange(SEARCHES))
    answers = _race(task, formulas, network, noise, math.inf if seconds is None else seconds)
    winners = (answers.unsatisfied == 0).nonzero()[:, 0]
    if not len(winners):
        flips = f"{int(answers.flips.max()):,} flips in each of {SEARCHES} searches"
        return None, f"no model after {flips}; the formula may still have one"
    row = int(winners[answers.flips[winners].argmin()])
    model = formulas.model(row, answers.assignment[row])
    if not formula.is_satisfied_by(model):
        raise RuntimeError("the search returned an assignment that does not satisfy the formula")
    return model, f"found after {int(answers.flips[row]):,} flips"


def _race(
    task: SAT, formulas: Formulas, network: PolicyNetwork, noise: Noise, seconds: float
) -> Answers:
    if task.rollout_path("auto", formulas, sample=True) != "step":
        from openlm.tasks.sat import fused

        fused.search(formulas, network, noise, 0)  # compiling does not count against the limit
        deadline = time.monotonic() + seconds
        return fused.search(formulas, network, noise, task.max_flips, deadline, first_wins=True)
    deadline = time.monotonic() + seconds
    state = step_loop(
        task,
        network,
        formulas,
        noise,
        sample=True,
        until=lambda running: not running.all() or time.monotonic() > deadline,
    )
    return task.answers(formulas, state)


def result_lines(model: NDArray[np.int32] | None) -> Iterator[str]:
    if model is None:
        yield "s UNKNOWN"
        return
    yield "s SATISFIABLE"
    numbers = np.append(model, 0)
    for start in range(0, len(numbers), 10):
        yield f"v {' '.join(map(str, numbers[start : start + 10].tolist()))}"
