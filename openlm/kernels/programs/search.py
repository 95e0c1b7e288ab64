"""Searches on binary programs, which the CPU kernel advances."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from openlm.core import clock, keys
from openlm.core.budget import Budget, Cost
from openlm.core.keys import Keys
from openlm.kernels.driver import Advance, Rows, drive, each_of
from openlm.kernels.named_features import FeatureSet
from openlm.kernels.programs.controls import Controls, controls_from
from openlm.kernels.programs.kernel import kernel_for
from openlm.kernels.programs.rows import Assignment, Encoding, ProgramAnswer, score_of
from openlm.kernels.programs.state import (
    BEST_PENALTY,
    BEST_STEP,
    BEST_WORK,
    FEWEST_VIOLATED,
    KEPT,
    LAST_MOVE,
    PENALTY_AREA,
    STEPS,
    WEIGHT,
    WORK,
    State,
)
from openlm.kernels.weights import KernelWeights

Limits = tuple[int | None, int | None]  # the most steps and the most work

_FIRST_SLICE = 10**6  # of work
_NO_LIMIT = 2**53
_SHARE_OF_MEAN = 0.2  # in a score: the mean penalty over the search, beside the final one


class Search:
    """`own_keys` are those of the policy's draws, and of the search's own."""

    def __init__(
        self,
        encoding: Encoding,
        features: FeatureSet,
        table: NDArray[np.float64],
        controls: Controls,
        own_keys: tuple[int, int],
        limits: Limits,
    ) -> None:
        self.most_steps, self.most_work = (_NO_LIMIT if x is None else x for x in limits)
        self.encoding = encoding
        self.state = State.of(encoding)
        self.seconds = 0.0
        self.improvements: list[tuple[float, Cost]] = []
        self.table = table
        self.controls = controls
        self.keys = own_keys
        self._kernel = kernel_for(features)
        self._arguments = encoding.rows, self.state, table, controls, encoding.hard_rows, *own_keys
        self._noted_penalty: int | None = None
        self._kernel.prepare(*self._arguments, 0, 0)

    @property
    def steps(self) -> int:
        return max(0, int(self.state.counters[STEPS]))

    @property
    def work(self) -> int:
        return int(self.state.counters[WORK])

    @property
    def best_penalty(self) -> int | None:
        counters = self.state.counters
        return None if counters[BEST_STEP] < 0 else int(counters[BEST_PENALTY])

    @property
    def is_done(self) -> bool:
        return self.encoding.is_refuted or self.best_penalty == 0

    @property
    def goes_on(self) -> bool:
        return not self.is_done and self.steps < self.most_steps and self.work < self.most_work

    def advance(self, until: int) -> None:
        """Search until the work has reached this total."""
        if self.is_done:
            return
        started = clock.now()
        self._kernel(*self._arguments, self.most_steps, min(self.most_work, until))
        self.note_progress(clock.now() - started)

    def move_to(self, values: Assignment) -> None:
        """Go on from these values as from a fresh start, but with the rows' weights so far."""
        fresh, state = State.of(replace(self.encoding, first_values=values)), self.state
        fresh.by_row[:, WEIGHT], fresh.reals[:] = state.by_row[:, WEIGHT], state.reals
        self.most_steps -= self.steps
        for array, first in zip(state, fresh, strict=True):
            np.copyto(array, first)  # type: ignore[arg-type]

    def note_progress(self, seconds: float) -> None:
        """After a slice that took this long."""
        self.seconds += seconds
        if (penalty := self.best_penalty) is not None and penalty != self._noted_penalty:
            self._noted_penalty = penalty
            self.improvements.append((self.seconds, self.encoding.cost_at(penalty)))

    def best_values(self) -> Assignment | None:
        if self.best_penalty is None:
            return None
        history = self.state.history
        has_moved = history[:, LAST_MOVE] > self.state.counters[BEST_STEP]
        return np.where(has_moved, history[:, KEPT], self.state.values).astype(np.uint8)

    def answer(self) -> ProgramAnswer:
        return ProgramAnswer(self.best_values(), self.steps, self.is_done, self.improvements)

    def score(self) -> float:
        """A low cost is better, and so is having it early."""
        counters = self.state.counters
        if (penalty := self.best_penalty) is None:
            return score_of(None, int(counters[FEWEST_VIOLATED]))
        span = max(1, self.work if self.most_work == _NO_LIMIT else self.most_work)
        area = self.state.reals[PENALTY_AREA] + float(penalty) * max(0, span - counters[BEST_WORK])
        return score_of((1 - _SHARE_OF_MEAN) * penalty + _SHARE_OF_MEAN * area / span, 0)


def begin(
    encodings: Sequence[Encoding],
    features: FeatureSet,
    weights: KernelWeights,
    row_keys: Keys,
    limits: Sequence[Limits],
) -> list[Search]:
    """A search for each row. Several networks divide the rows equally among them."""
    controls = list(map(controls_from, weights.controls.tolist()))
    pairs = zip(row_keys.tolist(), keys.fork(row_keys, "task").tolist(), strict=True)
    searches = []
    for row, (encoding, own_keys) in enumerate(zip(encodings, pairs, strict=True)):
        member = row * len(controls) // len(encodings)
        policy = weights.tables[member], controls[member]
        searches.append(Search(encoding, features, *policy, own_keys, limits[row]))
    return searches


def run(
    searches: Sequence[Search],
    budget: Budget | None,
    advance: Advance | None = None,
    made: int = 0,
    fewest: int = 1,
) -> tuple[Rows, int]:
    """As `drive`, by default on the CPU's cores. The budget is told of each better cost."""
    advance_all = advance or each_of(searches)

    def advance_and_tell(rows: Rows, until: int) -> tuple[Rows, bool]:
        known = [len(searches[row].improvements) for row in rows]
        status = advance_all(rows, until)
        if budget is not None:
            for row, count in zip(rows, known, strict=True):
                for _, cost in searches[row].improvements[count:]:
                    budget.on_cost(cost)
        return status

    return drive(advance_and_tell, np.arange(len(searches)), _FIRST_SLICE, budget, made, fewest)
