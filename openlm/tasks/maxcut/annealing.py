"""`solver=annealing`: plain simulated annealing, as a compiled loop."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from openlm.core.batch import Batch, Context
from openlm.core.compiling import Floats, Indices, Int32s, Ints, Kernel, random_uniform
from openlm.core.settings import Setting, check_settings
from openlm.core.solver import Solver
from openlm.search import SearchTask
from openlm.search.problems import Answers, Baseline, NogoodBatch, allowed_steps, run_each
from openlm.tasks.graphs import adjacency

_COLDER_IF_WEIGHTED = 3
_NEVER = 17  # a loss times the inverse temperature, past which no 24-bit number accepts a move


@dataclass
class Annealing(Solver):
    """A step offers the next vertex a move. The inverse temperature rises geometrically.

    It starts at `hot` / sqrt(d) and ends at `cold` / d ^ (1/4), for a mean degree of d. Weights
    other than 1 and -1 are measured by their root mean square. Since some losses are then very
    small, it ends `_COLDER_IF_WEIGHTED` times colder.
    """

    hot: Annotated[
        float,
        Setting("For a mean degree d, the inverse temperature starts at hot / d^(1/2).", low=1e-6),
    ] = 2.0
    cold: Annotated[float, Setting("It ends at cold / d^(1/4).", low=1e-6)] = 8.0

    task_name = "maxcut"

    def __post_init__(self) -> None:
        check_settings(self, "solver")

    def solve(self, context: Context[SearchTask], batch: Batch[NogoodBatch]) -> Answers:
        task = context.task
        problems = batch.instances
        limits = allowed_steps(task, batch.instances).tolist()
        lists = list(map(adjacency, problems.sources))
        rows = zip(problems.problem.tolist(), batch.noise.keys.tolist(), limits, strict=True)
        searches = [_Search(self, key, limit, *lists[n]) for n, key, limit in rows]
        return run_each(problems, searches)


class _Search(Baseline):
    def __init__(
        self,
        settings: Annealing,
        key: int,
        limit: int,
        starts: NDArray,
        neighbours: NDArray,
        weights: NDArray,
    ) -> None:
        vertices = len(starts) - 1
        degree = max(1.0, len(neighbours) / max(1, vertices))
        betas = settings.hot / math.sqrt(degree), settings.cold / degree**0.25
        is_weighted = bool((abs(weights) != 1).any())
        if is_weighted:
            weights = weights / (math.sqrt((weights**2).mean()) or 1)
            betas = betas[0], betas[1] * _COLDER_IF_WEIGHTED
        else:
            weights = weights.astype(np.int32)
        self._anneal = _anneal_weighted if is_weighted else _anneal_unit
        self.best = np.random.default_rng(key % 2**64).integers(2, size=vertices, dtype=np.int16)
        spins = 2 * self.best.astype(np.int32) - 1
        fields = np.diff(
            np.concatenate([[0], np.cumsum(weights * spins[neighbours])])[starts]
        ).astype(weights.dtype)
        self._arguments = (
            starts,
            neighbours.view(np.uint32),
            weights,
            key,
            *betas,
            limit,
            spins,
            fields,
            self.best,
        )
        self._work = (
            np.zeros(2, np.float64 if is_weighted else np.int64),
            np.zeros(0 if is_weighted else int(np.diff(starts).max(initial=0)) + 1, np.float32),
        )
        self.limit = limit
        self.is_done = not len(neighbours)

    def advance(self, until: int) -> None:
        until = min(until, self.limit)
        if not self.is_done:
            self._anneal(*self._arguments, *self._work, self.steps, until)
            self.steps = max(self.steps, until)


def _anneal(
    starts: Ints,
    neighbours: Indices,
    weights: NDArray,
    key: int,
    hot: float,
    cold: float,
    limit: int,
    spins: Int32s,
    fields: NDArray,
    best: NDArray[np.int16],
    gains: NDArray,
    acceptance: Floats,
    step: int,
    until: int,
) -> None:
    """A vertex's field is the weighted sum of its neighbours' spins. `gains` is the cut's gain
    since the start, and that of `best`, which is renewed at the end of a sweep. `acceptance` is
    a table by loss, which weighted graphs leave empty."""
    vertices = len(spins)
    gain = gains[0]
    while step < until:
        first = step % vertices
        last = min(vertices, first + until - step)
        beta = hot * (cold / hot) ** (min(limit, step - first + vertices) / limit)
        worst = min(len(acceptance) - 1, int(_NEVER / beta))
        factor = math.exp(-beta)
        for whole in range(worst + 1):
            acceptance[whole] = acceptance[whole - 1] * factor if whole else 1
        if not len(acceptance):
            worst = int(_NEVER / beta) + 1
        for vertex in range(np.uint64(first), np.uint64(last)):
            loss = -spins[vertex] * fields[vertex]
            if loss <= 0 or (
                loss <= worst
                and random_uniform(key, step - first + np.int64(vertex))
                < (acceptance[int(loss)] if len(acceptance) else math.exp(-beta * loss))
            ):
                spins[vertex] = -spins[vertex]
                gain = gain - loss
                change = 2 * spins[vertex]
                for at in range(
                    np.uint64(starts[vertex]), np.uint64(starts[vertex + np.uint64(1)])
                ):
                    fields[neighbours[at]] += change * weights[at]
        step += last - first
        if gain > gains[1] and (last == vertices or step == limit):
            gains[1] = gain
            for vertex in range(vertices):
                best[vertex] = spins[vertex] > 0
    gains[0] = gain


# Each is compiled for one type of weights.
_anneal_unit = Kernel(_anneal)
_anneal_weighted = Kernel(_anneal)
