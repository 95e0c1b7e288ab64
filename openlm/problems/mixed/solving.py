"""From a mixed-integer program and a budget to its answer, with a bound or the rows that clash."""

import logging
import math
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from openlm.core import clock, stop
from openlm.core.budget import Budget, Cost
from openlm.core.errors import InputError
from openlm.core.improving import improve
from openlm.core.problem import Line
from openlm.core.threads import thread_count
from openlm.kernels.programs.rows import Encoding, ProgramAnswer
from openlm.problems.mixed import operators
from openlm.problems.mixed.changes import Changes
from openlm.problems.mixed.choosing import Chooser
from openlm.problems.mixed.clashes import clashing_rows
from openlm.problems.mixed.model import Model
from openlm.problems.mixed.operators import BranchAndCut, LocalSearch, Operator, Outcome, Slice
from openlm.problems.mixed.portfolio import UNBOUNDED, Portfolio
from openlm.problems.mixed.request import Request, gap_between
from openlm.problems.programs.highs import Highs
from openlm.problems.programs.linear import LinearProgram

if TYPE_CHECKING:
    from openlm.kernels.programs.search import Search

log = logging.getLogger(__name__)

BeginSearches = Callable[[Encoding, int], Sequence["Search"]]  # that many on that encoding

_BETWEEN_BOUNDS = 1.0  # seconds
_FOR_COSTS = 0.02  # the most of the time that goes to working out exact costs


def solve(
    request: Request,
    budget: Budget,
    seed: int,
    begin: BeginSearches | None,
    chooser: Chooser | None = None,
) -> ProgramAnswer:
    """Without a way to `begin` local searches, this is HiGHS alone, on all cores."""
    model, rng, cores = request.model(), np.random.default_rng(seed % 2**64), thread_count()
    if (reason := _plain_contradiction(request, model)) is not None:
        return request.answer(None, True, notes=reason)
    searches = []
    if begin is not None:
        try:
            encoding = (form := request.zero_one()).encoding
        except InputError as error:
            why = request.form if isinstance(request.form, str) else error
            log.info("The local search is left out, as %s", why)
        else:
            searches = [LocalSearch(model, form, one) for one in begin(encoding, cores)]
    options = {"random_seed": int(rng.integers(2**31)), "threads": 1 if begin else cores}
    whole, openings = BranchAndCut(model, options, request.valid_start), _openings(request, model)
    portfolio = Portfolio(
        model,
        whole,
        searches,
        chooser or Chooser(),
        budget,
        rng,
        cores if begin else 1,
        openings,
        begin is not None,
    )
    if request.valid_start is not None:
        portfolio.offer(request.valid_start)
    reporter = _Reporter(request, portfolio, budget)
    # The loop ends by itself, and the answer in hand must not be lost.
    with stop.interruptible(False), closing(portfolio):
        portfolio.choose_parts(0.0)  # however little time there is, a search has its first answer
        deque(improve(reporter, replace(budget, steps=None)), 0)
        portfolio.finish()
        reporter.tell_cost()
    answer = _conclusion(request, portfolio, budget)
    found_by = {name: count for name, count in portfolio.gains.items() if count}
    steps = sum(one.search.steps for one in searches)
    notes = {**answer.notes, "improved_by": found_by}
    return replace(answer, steps=steps, improvements=reporter.improvements, notes=notes)


class _Reporter:
    """The portfolio, whose better costs and bounds are made known."""

    def __init__(self, request: Request, portfolio: Portfolio, budget: Budget) -> None:
        self._request, self._portfolio, self._budget = request, portfolio, budget
        self.improvements: list[tuple[float, Cost]] = []
        self._cost, self._bound, self._bound_at = math.inf, -math.inf, clock.now()
        self._quiet_until = -math.inf
        self.choose_parts, self.repair = portfolio.choose_parts, portfolio.repair

    @property
    def best_cost(self) -> float:
        return self._portfolio.best_cost

    def keep(self, parts: list, repairs: list, progress: float) -> None:
        portfolio = self._portfolio
        portfolio.keep(parts, repairs, progress)
        if (began := clock.now()) >= self._quiet_until:
            self.tell_cost()
            self._quiet_until = began + (clock.now() - began) / _FOR_COSTS
        if portfolio.bound > self._bound and clock.now() > self._bound_at + _BETWEEN_BOUNDS:
            self._bound, self._bound_at = portfolio.bound, clock.now()
            bound, cost = map(portfolio.model.as_given, (portfolio.bound, portfolio.best_cost))
            gap = "" if portfolio.best is None else f", gap {gap_between(cost, bound):.2%}"
            if self._request.allows_proofs:
                log.info("bound %.10g%s", bound, gap)

    def tell_cost(self) -> None:
        portfolio = self._portfolio
        if portfolio.best is None or portfolio.best_cost >= self._cost:
            return
        self._cost = portfolio.best_cost
        if (cost := self._request.exact_cost(portfolio.best)) is not None:
            self.improvements.append((clock.now() - self._budget.started, cost))
            self._budget.on_cost(cost)


def _openings(request: Request, model: Model) -> list[Operator]:
    """A start that is no solution is completed as it is, or else changed as little as can be."""
    if (start := request.first_values) is None:
        return []
    program = model.linear
    is_kept = program.is_whole & ~np.isnan(start)
    x = np.where(is_kept, np.nan_to_num(start).round().clip(program.least, program.most), 0)

    def nearest(given: Slice) -> Outcome:
        progress = given.solve(Changes(program, start).fewest())
        return Outcome([values[: len(x)] for values in progress.solutions[-1:]])

    return [partial(operators.complete, model, ~is_kept, x), nearest]


def _plain_contradiction(request: Request, model: Model) -> Line | None:
    """Bounds that cross, which HiGHS would refuse or pass over."""
    given, any_solution = model.program.linear, model.with_any_solution()
    least, most = any_solution.least, any_solution.most
    for at in np.flatnonzero((least > most) | (least == np.inf) | (most == -np.inf))[:1]:
        return {"clash": [], "reason": f"the bounds of {given.name_of(at)} leave it no value"}
    lower, upper = any_solution.lower, any_solution.upper
    for at in np.flatnonzero((lower > upper) | (lower == np.inf) | (upper == -np.inf))[:1]:
        return _clash([request.name_of_row(at)])
    return None


def _clash(names: list[str]) -> Line:
    listed = ", ".join(names[:10]) + f" and {len(names) - 10:,} more" * (len(names) > 10)
    reason = f"{listed} cannot {'all ' * (len(names) > 1)}hold, within the variables' bounds"
    return {"clash": names, "reason": reason}


def _conclusion(request: Request, portfolio: Portfolio, budget: Budget) -> ProgramAnswer:
    model, best, status = portfolio.model, portfolio.best, portfolio.whole.progress.status
    is_proved = portfolio.is_optimal or portfolio.is_proved_by_search
    if (best is None and is_proved) or portfolio.has_no_optimum:
        with closing(Highs()) as highs, stop.interruptible(False):
            return _without_optimum(request, portfolio, budget, highs, status in UNBOUNDED)
    has_bound = math.isfinite(portfolio.bound) and request.allows_proofs
    return request.answer(best, is_proved, model.as_given(portfolio.bound) if has_bound else None)


def _without_optimum(
    request: Request, portfolio: Portfolio, budget: Budget, highs: Highs, may_be_unbounded: bool
) -> ProgramAnswer:
    """HiGHS's word is for rows without their tolerance, so it is asked again with it."""
    model, best = portfolio.model, portfolio.best

    def within(share: float) -> Slice:
        return Slice(
            None, max(1e-3, share * budget.seconds_left), 0, highs, lambda: budget.is_spent
        )

    def is_refuted(program: LinearProgram) -> bool:
        return within(0.1).solve(program).status == "kInfeasible"

    any_solution, is_proved = model.with_any_solution(), portfolio.is_proved_by_search
    if best is None and not is_proved:
        plain = replace(model.linear, costs=any_solution.costs)
        for program in (plain, any_solution) if may_be_unbounded else (any_solution,):
            progress = within(1).solve(program)
            if (best := operators.verified(model, progress.solutions, within(1))) is not None:
                break
        is_proved = progress.status == "kInfeasible"
    if best is not None and may_be_unbounded and request.allows_proofs:
        reason = "it has solutions, and their cost has no limit"
        return request.answer(None, notes={"status": "unbounded", "reason": reason})
    if best is not None or not is_proved or not request.allows_proofs:
        return request.answer(best)
    rows = clashing_rows(any_solution, is_refuted, lambda: budget.is_spent)
    names = list(dict.fromkeys(map(request.name_of_row, rows)))
    return request.answer(None, True, notes=_clash(names))
