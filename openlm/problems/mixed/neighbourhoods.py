"""Ways to choose the variables of a part. Each ranks the whole variables, and the first are freed.

Continuous variables, slacks and excuses are always free.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from openlm.problems.mixed.model import Model
from openlm.problems.programs.tolerance import TOLERANCE, Reals, by_row

RANKINGS = (
    *("random", "block", "rows", "region", "window"),
    *("subscript", "run", "disagreement", "reduced cost"),
)
_FEWEST_LABELS = 5  # of a subscript that is worth choosing by
_STEPS_OF_A_REGION = 3
_WIDEST_ROUNDING = 4  # times the variables that the relaxation uses


class Relaxation(NamedTuple):
    values: Reals
    reduced_costs: Reals


class Kind(NamedTuple):
    ranking: str
    # If true, it ranks only the variables that are in use, and all others are free. A part is then
    # some of the answer's decisions, which may be replaced by any others.
    among_used: bool


ROUNDING = Kind("rounding", False)  # its part is of the relaxation, and needs no solution


class Neighbourhoods:
    def __init__(self, model: Model, rng: np.random.Generator) -> None:
        self.model, self.rng = model, rng
        self.relaxation: Relaxation | None = None
        program = model.linear
        self._always_free = ~program.is_whole
        self._always_free[_slacks_of_whole_rows(model)] = True
        if model.excuses is not None:
            self._always_free[model.excuses.given.variables :] = True
        self._ranked = np.flatnonzero(~self._always_free & (program.least < program.most))
        self._rankings: dict[str, Callable[[Reals], Reals]] = {
            "random": self._random,
            "block": self._block,
            "rows": self._rows,
            "region": self._region,
        }
        self._levels = ~program.is_whole & (np.diff(model.by_column.indptr) > 1)
        if self._levels.any():
            self._rankings["window"] = self._window
        for place, labels in enumerate(_subscripts(program.names or [], self._ranked)):
            self._rankings[f"subscript {place}"] = partial(self._by_label, labels, False)
            self._rankings[f"run {place}"] = partial(self._by_label, labels, True)

    def kinds(self, has_solution: bool) -> list[Kind]:
        if not len(self._ranked):
            return []
        kinds = [Kind(name, among_used) for name in self._rankings for among_used in (False, True)]
        return kinds * has_solution + [ROUNDING] * (self.relaxation is not None)

    def learn_from(self, relaxation: Relaxation) -> None:
        self.relaxation = relaxation
        self._rankings["disagreement"] = partial(self._disagreement, relaxation)
        self._rankings["reduced cost"] = partial(self._reduced_cost, relaxation)

    def free(self, kind: Kind, share: float, x: Reals) -> NDArray[np.bool_]:
        """[variables]. A ranking frees those at -inf, without counting them."""
        ranks, free = self._rankings[kind.ranking](x), self._always_free.copy()
        is_counted = ranks[self._ranked] > -np.inf
        if kind.among_used:
            is_counted &= self._is_used(x)[self._ranked]
        free[self._ranked[~is_counted]] = True
        counted = self.rng.permutation(self._ranked[is_counted])
        first = np.argsort(ranks[counted], kind="stable")[: max(2, round(share * len(counted)))]
        free[counted[first]] = True
        return free

    def around_relaxation(self, share: float) -> tuple[NDArray[np.bool_], Reals]:
        """The variables that it leaves open or would move cheaply, and its rounded values.

        Those that are in use at no reduced cost are free too, or the rest could not make way.
        """
        values, reduced_costs = cast(Relaxation, self.relaxation)
        x, costs = values.round(), abs(reduced_costs)
        is_used = self._is_used(x) | (abs(values - x) > TOLERANCE)
        free = self._always_free | (is_used & (costs <= TOLERANCE))
        others = self.rng.permutation(self._ranked[~free[self._ranked]])
        ranks = costs[others] * np.sqrt(self.rng.standard_exponential(len(others)))
        count = math.ceil(share * _WIDEST_ROUNDING * is_used[self._ranked].sum())
        free[others[np.argsort(ranks, kind="stable")[:count]]] = True
        return free, x

    def counts(self, x: Reals) -> tuple[int, int]:
        """The variables that are ranked, and those of them that are in use."""
        return len(self._ranked), int(self._is_used(x)[self._ranked].sum())

    def _is_used(self, x: Reals) -> NDArray[np.bool_]:
        return (x != 0) & (x != self.model.linear.least)

    @cached_property
    def _pattern(self) -> csr_array:
        """Each row's entries add up to 1."""
        matrix = self.model.linear.matrix
        sizes = np.diff(matrix.indptr)
        shares = np.repeat(1 / np.maximum(sizes, 1), sizes).astype(np.float32)
        return csr_array((shares, matrix.indices, matrix.indptr), matrix.shape)

    def _least_of_rows(self, of_rows: Reals) -> Reals:
        columns = self.model.by_column
        return by_row(np.minimum, of_rows[columns.indices], columns.indptr)

    def _random(self, x: Reals) -> Reals:
        return np.zeros(len(x))

    def _block(self, x: Reals) -> Reals:
        """Neighbours in the order in which the model was written."""
        return abs(np.arange(len(x), dtype=np.float64) - self.rng.choice(self._ranked))

    def _rows(self, x: Reals) -> Reals:
        """All the variables of one row after another. A row that holds very many comes last."""
        is_long = np.diff(self.model.linear.matrix.indptr) > len(x) / 4
        return self._least_of_rows(self.rng.random(len(is_long)) + is_long)

    def _region(self, x: Reals) -> Reals:
        """Where short random walks lead from one variable that is in use."""
        used = self._ranked[self._is_used(x)[self._ranked]]
        reached = np.zeros(len(x), np.float32)
        reached[self.rng.choice(used if len(used) else self._ranked)] = 1
        for _ in range(_STEPS_OF_A_REGION):
            luck = self.rng.standard_exponential(self._pattern.shape[0], np.float32)
            reached += (self._pattern @ reached * luck) @ self._pattern
        return -reached.astype(np.float64)

    def _window(self, x: Reals) -> Reals:
        """Those whose rows hold only continuous values near one level, such as a time."""
        matrix = self.model.linear.matrix
        distances = abs(x - self.rng.choice(x[self._levels])) * self._levels
        furthest = by_row(np.maximum, distances[matrix.indices], matrix.indptr)
        has_level = by_row(np.logical_or, self._levels[matrix.indices], matrix.indptr)
        return self._least_of_rows(np.where(has_level, furthest, np.inf))

    def _by_label(self, labels: NDArray[np.int64], is_run: bool, x: Reals) -> Reals:
        """Some values of one subscript, such as some nurses, or a run of them, such as days."""
        count = labels.max() + 1
        order = (
            abs(np.arange(count) - self.rng.uniform(0, count)) if is_run else self.rng.random(count)
        )
        return np.where(labels < 0, -np.inf, order[labels])

    def _disagreement(self, relaxation: Relaxation, x: Reals) -> Reals:
        """Those on which the answer and the relaxation differ, and then those that nearly pay."""
        places = abs(relaxation.reduced_costs).argsort().argsort()
        promise = np.exp(-places / (1 + 2 * self._is_used(x).sum()))
        odds = np.minimum(1, abs(x - relaxation.values)) + 0.3 * promise + 0.02
        return self.rng.standard_exponential(len(x)) / odds

    def _reduced_cost(self, relaxation: Relaxation, x: Reals) -> Reals:
        """Those that the relaxation would change at the least cost."""
        costs = abs(relaxation.reduced_costs)
        costs = costs + 0.02 * costs[self._ranked].mean()
        agrees = abs(x - relaxation.values) < 0.01
        return costs * np.sqrt(self.rng.standard_exponential(len(x))) * np.where(agrees, 1, 0.3)


def _slacks_of_whole_rows(model: Model) -> NDArray[np.int64]:
    """Beside continuous variables a whole one is a decision, such as the cables for some flows."""
    slacks, matrix = model.slacks, model.linear.matrix
    has_flow = by_row(np.logical_or, model.is_flow[matrix.indices], matrix.indptr)
    return slacks.columns[~has_flow[slacks.rows]]


def _subscripts(names: list[str], ranked: NDArray[np.int64]) -> list[NDArray[np.int64]]:
    """For each subscript of the largest family of names, such as x_3_17 or x(ann,3): the number of
    each variable's label, in their natural order, and -1 outside that family.
    """
    families: dict[tuple[str, int], list[tuple[int, list[str]]]] = defaultdict(list)
    for column in ranked.tolist() if names else ():
        stem, *labels = re.findall(r"[^\W\d_]+|\d+", names[column]) or [""]
        families[stem, len(labels)].append((column, labels))
    if not families:
        return []
    (_, places), members = max(families.items(), key=lambda family: len(family[1]))
    found = []
    for place in range(places if places > 1 else 0):
        padded = [labels[place].zfill(12) for _, labels in members]
        distinct, numbers = np.unique(padded, return_inverse=True)
        if len(distinct) >= _FEWEST_LABELS:
            found.append(np.full(len(names), -1))
            found[-1][[column for column, _ in members]] = numbers
    return found
