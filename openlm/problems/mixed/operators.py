"""The whole solvers that are applied to a program, a slice of time at a time.

They run in threads, so none changes anything but itself.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from openlm.core import clock
from openlm.problems.mixed.model import Model
from openlm.problems.mixed.neighbourhoods import Relaxation
from openlm.problems.mixed.request import gap_between
from openlm.problems.mixed.zero_one import ZeroOne
from openlm.problems.programs.covering import is_covering
from openlm.problems.programs.highs import Highs, Progress
from openlm.problems.programs.linear import LinearProgram
from openlm.problems.programs.tolerance import Reals, by_row

if TYPE_CHECKING:
    from openlm.kernels.programs.search import Search

_WORK_AT_ONCE = 5 * 10**6  # of the local search: some milliseconds
_NO_LEAK = 1e-13  # a whole variable that is off by less than this has only rounding noise
_GOOD_GAP = 0.2
_OVERRUN = 2.0  # seconds past its limit, after which HiGHS is killed
# A part is small and has a solution already, so these would cost more than they gain.
_FOR_PARTS = {
    "mip_detect_symmetry": False,
    "mip_allow_restart": False,
    "mip_heuristic_run_feasibility_jump": False,
    "mip_find_analytic_centre": False,
    "mip_pscost_minreliable": 0,
    "mip_allow_cut_separation_at_nodes": False,
}
# So would these, which solve all the continuous variables again and again.
_FOR_MIXED_PARTS = _FOR_PARTS | {
    f"mip_heuristic_run_{name}": False for name in ("rins", "rens", "root_reduced_cost")
}


@dataclass(frozen=True)
class Slice:
    """What one application of an operator has to work with."""

    best: Reals | None
    seconds: float
    seed: int
    highs: Highs  # for small programs, which no other slice is using
    must_stop: Callable[[], bool]
    started: float = field(default_factory=clock.now)

    @property
    def is_over(self) -> bool:
        return clock.now() > self.started + self.seconds or self.must_stop()

    def solve(
        self, program: LinearProgram, start: Reals | None = None, **options: object
    ) -> Progress:
        """HiGHS on one thread, for this slice's time."""
        deadline = clock.now() + self.seconds + _OVERRUN
        limits = {"time_limit": self.seconds, "threads": 1, "random_seed": self.seed}
        progress = self.highs.begin(program, limits | options, start)
        self.highs.follow(lambda: clock.now() > deadline or self.must_stop())
        if progress.status is None:
            self.highs.kill()
        return progress


@dataclass(frozen=True)
class Outcome:
    solutions: list[Reals]  # not yet verified; the best comes last
    is_finished: bool = False  # whether the operator has exhausted what it was given
    relaxation: Relaxation | None = None


Operator = Callable[[Slice], Outcome]


class LocalSearch:
    """It goes on from where it was, unless another operator has found something better."""

    def __init__(self, model: Model, form: ZeroOne, search: "Search") -> None:
        self._model, self._form, self.search = model, form, search
        self._known_cost = math.inf  # of the best solution that it has found or been given
        self._reported: int | None = None  # its penalty

    @cached_property
    def is_on_cover(self) -> bool:
        return is_covering(self._form.program)

    @property
    def has_proof(self) -> bool:
        """That its best solution is optimal, or that there is none."""
        return self.search.is_done and self._form.is_exact

    def __call__(self, given: Slice) -> Outcome:
        search = self.search
        if given.best is not None and self._model.cost(given.best) < self._known_cost:
            self._known_cost = self._model.cost(given.best)
            self._reported = None
            search.move_to(self._form.bits_of(given.best))
        search.advance(search.work)  # which sets it up, however little time there is
        while search.goes_on and not given.is_over:
            search.advance(search.work + _WORK_AT_ONCE)
        if search.best_penalty == self._reported or (bits := search.best_values()) is None:
            return Outcome([], not search.goes_on)
        self._reported = search.best_penalty
        x = self._form.values_of(bits)
        self._known_cost = min(self._known_cost, self._model.cost(x))
        return Outcome([x], not search.goes_on)


class BranchAndCut:
    """HiGHS on the whole program. Between slices its process is paused, and so keeps its work."""

    def __init__(self, model: Model, options: Mapping[str, object], start: Reals | None) -> None:
        self._model, self._options, self._start = model, options, start
        self.highs, self.progress = Highs(), Progress()
        self._has_begun, self._known_cost = False, math.inf
        program = model.linear
        costly = program.costs != 0
        cheapest = np.where(program.costs > 0, program.least, program.most)
        self._bound_without_rows = program.costs[costly] @ cheapest[costly]

    def tighten(self) -> None:
        """Begin again, once, if it has ended at a solution that was only nearly whole."""
        if self.progress.status == "kOptimal" and "mip_feasibility_tolerance" not in self._options:
            self._options = {**self._options, "mip_feasibility_tolerance": 1e-10}
            self._has_begun, self.progress = False, Progress(bound=self.progress.bound)

    @property
    def has_solved_root(self) -> bool:
        """Whether it has a better bound than the variables' own bounds give."""
        return bool(self.progress.bound > self._bound_without_rows)

    def _wants(self, cost: float) -> bool:
        """Its heuristics stay near its best solution, so its first must not be a poor one."""
        ends = self._model.as_given(cost), self._model.as_given(self.progress.bound)
        is_good = math.isfinite(self.progress.bound) and gap_between(*ends) < _GOOD_GAP
        return cost < self._known_cost and (is_good or self._known_cost < math.inf)

    def __call__(self, given: Slice) -> Outcome:
        if given.must_stop():
            return Outcome([])
        if not self._has_begun:
            self._has_begun = True
            self._known_cost = math.inf if self._start is None else self._model.cost(self._start)
            bound = self.progress.bound
            self.progress = self.highs.begin(self._model.linear, self._options, self._start)
            self.progress.bound = bound
        self.highs.resume()
        if given.best is not None and self._wants(self._model.cost(given.best)):
            self._known_cost = self._model.cost(given.best)
            self.highs.offer(given.best)
        found = self.progress.solutions
        self.highs.follow(lambda: given.is_over or bool(found and given.best is None))
        self.highs.pause()
        self._known_cost = min(
            self._known_cost, min(map(self._model.cost, found), default=math.inf)
        )
        self.progress.solutions = []
        return Outcome(found, self.progress.status is not None)


def repair(model: Model, free: NDArray[np.bool_], x: Reals, given: Slice) -> Outcome:
    """HiGHS on the `free` variables, from the best solution `x`."""
    options = _FOR_MIXED_PARTS if model.is_flow.any() else _FOR_PARTS
    free = model.movable(free, x)
    return complete(model, free, x, given, x[free], **options)


def round_off(model: Model, free: NDArray[np.bool_], x: Reals, given: Slice) -> Outcome:
    """HiGHS on the `free` variables of a relaxation's `x`, for a better solution than the best."""
    limit = math.inf if given.best is None else model.cost(given.best) - model.cost(x * ~free)
    return complete(model, free, x, given, None, **_FOR_PARTS, objective_bound=limit)


def complete(
    model: Model,
    free: NDArray[np.bool_],
    x: Reals,
    given: Slice,
    start: Reals | None = None,
    **options: object,
) -> Outcome:
    """HiGHS on the `free` variables, while the others keep their values."""
    if not free.any():
        return Outcome([x], True)
    progress, solutions = given.solve(model.part(free, x), start, **options), []
    for values in progress.solutions[-1:]:
        solutions.append(x.copy())
        solutions[-1][free] = values
    return Outcome(solutions, progress.status in ("kOptimal", "kInfeasible"))


def at_extremes(model: Model) -> list[Operator]:
    """All whole variables at their most, or at their least, as when every site is open."""
    program = model.linear
    if program.is_whole.all() or not program.is_whole.any():
        return []
    points = (np.where(program.is_whole, limit, 0) for limit in (program.most, program.least))
    return [partial(complete, model, ~program.is_whole, x) for x in points if np.isfinite(x).all()]


def to_suit_flows(model: Model, x: Reals) -> Operator:
    """Round each whole variable of a relaxation's `x` the way that its rows would miss less by.

    That opens a site which has some flow, and puts jobs in the order of their times.
    """
    program, columns = model.linear, model.by_column
    sums, rows = program.matrix @ x, columns.indices

    def missed(values: Reals) -> Reals:
        moved = sums[rows] + columns.data * np.repeat(values - x, np.diff(columns.indptr))
        excess = np.maximum(program.lower[rows] - moved, moved - program.upper[rows])
        return by_row(np.add, excess.clip(0), columns.indptr).round(6)

    down, up = np.floor(x + _NO_LEAK), np.ceil(x - _NO_LEAK)
    rounded = np.where(missed(up) <= missed(down), up, down).clip(program.least, program.most)
    return partial(complete, model, ~program.is_whole, rounded)


def relax(model: Model, given: Slice) -> Outcome:
    progress = given.solve(replace(model.linear, is_whole=np.zeros_like(model.linear.is_whole)))
    if progress.status != "kOptimal" or progress.reduced_costs is None:
        return Outcome([])
    return Outcome([], True, Relaxation(progress.solutions[-1], progress.reduced_costs))


def verified(model: Model, solutions: list[Reals], given: Slice) -> Reals | None:
    """The last that is a solution.

    If one leans on the tolerance, or rounding has broken it, its continuous values are solved anew.
    """
    is_whole = model.linear.is_whole
    is_mixed = is_whole.any() and not is_whole.all()
    for found in reversed(solutions):
        x, mended = model.tidied(found), []
        if is_mixed and model.leans_on_tolerance(x) and not given.must_stop():
            # With a large coefficient, a variable that is nearly 0 may have been used as a 1.
            leaks = is_whole & (abs(found - x) > _NO_LEAK)
            choices = [x, x + np.sign(found - x) * leaks] if leaks.any() else [x]
            mended = [
                y for own in choices for y in complete(model, ~is_whole, own, given).solutions
            ]
            mended.sort(key=model.cost)
        for candidate in (*map(model.tidied, mended), x):
            if model.program.fault(candidate) is None:
                return candidate
    return None
