"""One best solution, which a local search, HiGHS and repairs of parts improve by turns.

Each core applies one operator at a time, for a slice of the budget.
"""

import math
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import cast

import numpy as np

from openlm.core import clock
from openlm.core.budget import Budget
from openlm.problems.mixed import operators
from openlm.problems.mixed.choosing import OPERATORS, PARTS, SEARCH, WHOLE, Choice, Chooser, Example
from openlm.problems.mixed.model import Model
from openlm.problems.mixed.neighbourhoods import ROUNDING, Kind, Neighbourhoods
from openlm.problems.mixed.operators import BranchAndCut, LocalSearch, Operator, Outcome, Slice
from openlm.problems.mixed.request import gap_between
from openlm.problems.mixed.situation import Situation, traits_of
from openlm.problems.programs.highs import Highs
from openlm.problems.programs.tolerance import Reals

UNBOUNDED = ("kUnbounded", "kUnboundedOrInfeasible")
_OPENING, _RELAXATION = "start", "relaxation"
_SLICES, _SHORTEST, _LONGEST = 50, 0.02, 0.4  # in a budget; and the seconds of one
_PATIENCE = 15  # parts that gain nothing, after which each gets twice the time
# Shares of the budget. The relaxation gets the first at once, and the second after HiGHS's.
_FOR_RELAXATION, _FOR_GUESS, _FOR_OPENING = (0.03, 0.1), 0.05, 0.25
_FEW_ROWS = 3000  # with which it is worth the second at once
_FOR_ROUNDING = 2  # slices, as it has no solution to begin at
_FIRST_LOOK = 0.3  # seconds, in which HiGHS starts up and settles an easy program
_POLL = 0.05  # seconds


@dataclass(frozen=True)
class Job:
    name: str
    operator: Operator
    given: Slice
    future: Future[tuple[Outcome, Reals | None]]
    chosen: tuple[Choice, Example] | None = None


class Portfolio:
    """The `Improvable` of programs. Its costs are those of the model. Close it after use.

    While there is no solution, the `openings` are tried first, each once.
    """

    def __init__(
        self,
        model: Model,
        whole: BranchAndCut,
        searches: Sequence[LocalSearch],
        chooser: Chooser,
        budget: Budget,
        rng: np.random.Generator,
        cores: int,
        openings: Sequence[Operator] = (),
        with_parts: bool = True,
    ) -> None:
        self.model, self.whole, self._budget, self._rng = model, whole, budget, rng
        self.best: Reals | None = None
        self.best_cost = math.inf
        self.is_proved_by_search = False  # a search has nothing left to gain in its own form
        self.seconds: dict[str, float] = {}  # that each operator has had
        self.gains = Counter[str]()  # the better solutions that each has found
        self._searches, self._openings = list(searches), list(openings)
        self._extremes = operators.at_extremes(model) if with_parts else []
        self._suited: list[Operator] = []
        self._with_parts = with_parts
        self._parts: Neighbourhoods | None = None
        self._chooser, self._traits, self._gained_at = chooser, traits_of(model.linear), clock.now()
        self._slice = min(_LONGEST, max(_SHORTEST, (budget.seconds or 0) / _SLICES))
        self._failures, self._is_to_round = 0, False
        is_cover = any(search.is_on_cover for search in searches[:1])
        self._suits_search = is_cover or (model.excuses is not None and model.excuses.count > 0)
        first, last = _FOR_RELAXATION
        first = last if len(model.linear.lower) <= _FEW_ROWS else first
        self._for_relaxation = [first, last][is_cover:] * with_parts
        self._jobs: list[Job] = []
        self._workers = [Highs() for _ in range(cores)]
        self._pool, self._is_closed = ThreadPoolExecutor(cores), False

    @property
    def bound(self) -> float:
        """-inf if there is none. One that a verified solution contradicts counts for nothing."""
        bound = self.model.safe_bound(self.whole.progress.bound)
        is_wrong = bound > self.best_cost + self.model.margin(self.best_cost)
        return -math.inf if is_wrong else min(bound, self.best_cost)

    @property
    def is_optimal(self) -> bool:
        gap = self.best_cost - self.bound
        return self.best is not None and gap <= self.model.margin(self.best_cost)

    @property
    def has_no_optimum(self) -> bool:
        """By HiGHS's word, which is yet to be checked."""
        status = self.whole.progress.status
        is_empty = status == "kInfeasible" and self.best is None
        return self.model.is_sound and (is_empty or status in UNBOUNDED)

    def offer(self, x: Reals) -> float:
        """The gain from this solution. An equally good one is taken too, for a change."""
        cost = self.model.cost(x)
        if (gain := self.best_cost - cost) >= 0:
            self.best, self.best_cost = x, cost
        return gain if gain > 1e-3 * self.model.margin(self.best_cost) else 0.0

    def choose_parts(self, progress: float) -> list[Job]:
        """The jobs that are running, once every idle core has one."""
        if self.is_optimal or self.is_proved_by_search or self.has_no_optimum:
            return []
        while len(self._jobs) < len(self._workers) and (job := self._next_job()) is not None:
            self._jobs.append(job)
        return self._jobs

    def repair(self, parts: list[Job], budget: Budget) -> list[Job]:
        """Those of the jobs that have ended."""
        done = wait([job.future for job in parts], _POLL, FIRST_COMPLETED).done
        return [job for job in parts if job.future in done]

    def keep(self, parts: list[Job], repairs: list[Job], progress: float) -> None:
        for job in repairs:
            self._jobs = [other for other in self._jobs if other is not job]
            self._account(job, *job.future.result())

    def finish(self) -> None:
        """End the jobs that are running, and keep what they have found."""
        self._is_closed = True
        self.keep(self._jobs, self._jobs, 1.0)

    def close(self) -> None:
        self._is_closed = True
        self._pool.shutdown()
        for highs in (self.whole.highs, *self._workers):
            highs.kill()

    def _next_job(self) -> Job | None:
        busy = [job.operator for job in self._jobs]
        if self._openings and self.best is None:
            is_waiting = any(job.name == _OPENING for job in self._jobs)
            seconds = _FOR_OPENING * (self._budget.seconds or 0)
            return None if is_waiting else self._begin(_OPENING, self._openings.pop(0), seconds)
        ready: dict[str, Operator] = {}
        for search in reversed(self._searches):
            if search not in busy:
                ready[SEARCH] = search
        if self.whole not in busy and self.whole.progress.status is None:
            ready[WHOLE] = self.whole
        kinds: list[Kind] = []
        if SEARCH in ready and not (self.seconds or self._jobs):  # it is the quickest to begin
            names = [SEARCH]
        elif WHOLE in ready and self.seconds.get(WHOLE, 0) < min(_FIRST_LOOK, 25 * self._slice):
            names = [WHOLE]
        elif job := self._relaxation_job() or self._guess_job():
            return job
        elif self._is_to_round:  # it is tried at once, as it may save all the way there
            names, kinds, self._is_to_round = [PARTS], [ROUNDING], False
        else:
            kinds = self._neighbourhoods().kinds(self.best is not None) if self._with_parts else []
            is_there = self._searches, self.whole.progress.status is None, kinds
            names = list(compress(OPERATORS, is_there))
        taken = {SEARCH, WHOLE} - ready.keys()
        if taken.issuperset(names):
            return self._relaxation_job(is_core_idle=True)
        choice, example = self._chooser.choose(names, kinds, self._situation(), self._rng, taken)
        if choice.kind is None:
            job = self._begin(choice.operator, ready[choice.operator], self._slice)
        else:
            job = self._part_job(choice.kind, choice.share)
        return replace(job, chosen=(choice, example))

    def _relaxation_job(self, is_core_idle: bool = False) -> Job | None:
        is_running = any(job.name == _RELAXATION for job in self._jobs)
        is_last = self.whole.has_solved_root or is_core_idle
        if is_running or len(self._for_relaxation) < (1 if is_last else 2):
            return None
        del self._for_relaxation[: -1 if is_last else 0]
        share = self._for_relaxation.pop(0) * (3 if is_core_idle else 1)
        seconds = share * (self._budget.seconds or 0)
        return self._begin(_RELAXATION, partial(operators.relax, self.model), seconds)

    def _guess_job(self) -> Job | None:
        """All the whole variables are set at once, and the others solved for."""
        if not (guesses := self._suited or (self._extremes if self.best is None else [])):
            return None
        return self._begin(PARTS, guesses.pop(0), _FOR_GUESS * (self._budget.seconds or 0))

    def _part_job(self, kind: Kind, share: float) -> Job:
        parts, seconds = self._neighbourhoods(), self._slice * (1 + self._failures / _PATIENCE)
        if kind == ROUNDING:
            rounding = partial(operators.round_off, self.model, *parts.around_relaxation(share))
            return self._begin(PARTS, rounding, _FOR_ROUNDING * seconds)
        best = cast(Reals, self.best)
        repair = partial(operators.repair, self.model, parts.free(kind, share, best), best)
        return self._begin(PARTS, repair, seconds)

    def _situation(self) -> Situation:
        has_parts = self.best is not None and self._parts is not None
        counts = self._neighbourhoods().counts(cast(Reals, self.best)) if has_parts else (0, 0)
        ends = self.model.as_given(self.best_cost), self.model.as_given(self.bound)
        return Situation(
            self._traits,
            self.model.linear.matrix.nnz / self._slice,
            *counts,
            self._budget.share_spent(0),
            self.best is not None,
            bool(self._searches),
            self.whole.has_solved_root,
            min(1.0, gap_between(*ends)) if np.isfinite(ends).all() else 1.0,
            (clock.now() - self._gained_at) / self._slice,
            self._suits_search,
        )

    def _neighbourhoods(self) -> Neighbourhoods:
        self._parts = self._parts or Neighbourhoods(self.model, self._rng)
        return self._parts

    def _begin(self, name: str, operator: Operator, seconds: float) -> Job:
        busy = [job.given.highs for job in self._jobs]
        highs = next(one for one in self._workers if one not in busy)
        seconds = max(_SHORTEST, min(seconds, self._budget.seconds_left - _SHORTEST))
        given = Slice(self.best, seconds, int(self._rng.integers(2**31)), highs, self._must_stop)

        def work() -> tuple[Outcome, Reals | None]:
            outcome = operator(given)
            return outcome, operators.verified(self.model, outcome.solutions, given)

        return Job(name, operator, given, self._pool.submit(work))

    def _must_stop(self) -> bool:
        return self._is_closed or self._budget.is_spent

    def _account(self, job: Job, outcome: Outcome, x: Reals | None) -> None:
        seconds, gain, before = clock.now() - job.given.started, 0.0, job.given.best
        if x is not None:
            # Another core may have changed other variables meanwhile, so both changes are tried.
            if (
                job.name == PARTS
                and before is not None
                and self.best is not None
                and self.best is not before
            ):
                both = self.model.tidied(np.where(x != before, x, self.best))
                gain = self.offer(both) if self.model.program.fault(both) is None else 0.0
            gain += self.offer(x)
        self.seconds[job.name] = self.seconds.get(job.name, 0) + seconds
        self.gains[job.name] += gain > 0
        self._gained_at = clock.now() if gain else self._gained_at
        if job.chosen is not None:
            self._chooser.note(*job.chosen, gain, seconds / self._slice, outcome.is_finished)
        if job.name == PARTS:
            self._failures = 0 if gain else self._failures + 1
        if job.name == WHOLE and outcome.is_finished and not self.is_optimal:
            self.whole.tighten()
        if outcome.relaxation is not None:
            self._neighbourhoods().learn_from(outcome.relaxation)
            self._for_relaxation = []
            if self.model.is_flow.any() and self.model.linear.is_whole.any():
                self._suited = [operators.to_suit_flows(self.model, outcome.relaxation.values)]
            self._is_to_round = bool(self._neighbourhoods().kinds(has_solution=False))
        if isinstance(job.operator, LocalSearch) and outcome.is_finished:
            self._searches.remove(job.operator)
            self.is_proved_by_search |= job.operator.has_proof
