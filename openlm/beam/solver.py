"""`solver=beam`: choosing the widths, within the time and the memory that there are."""

import logging
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

import torch

from openlm.beam.ranking import PolicyRanking, Ranking
from openlm.beam.search import Paths, Search, children_made, play
from openlm.beam.states import pick, probe, refusal
from openlm.core import clock, memory
from openlm.core.abilities import BeamHints, NumberedTries
from openlm.core.batch import Batch, Context
from openlm.core.budget import Budget
from openlm.core.encoding import Encoded
from openlm.core.errors import InputError
from openlm.core.network import as_sampled
from openlm.core.problem import Line
from openlm.core.settings import Setting, check_settings
from openlm.core.solver import Solver
from openlm.core.task import Task
from openlm.cuda.paths import say_once
from openlm.rollout.loop import step_limits
from openlm.rollout.trajectory import Trajectory
from openlm.rollout.tries import description_for, ready, views_of

DEFAULT_WIDTH = 1024
_FIRST_WIDTH = 16  # of a beam that widens
_WIDENING = 8
_MANY_STEPS = 10_000
_ROWS_AT_ONCE = {"cpu": 2**14, "cuda": 2**20}  # narrow beams of several instances share a step


@dataclass
class AnyBeam(Solver):
    """A beam with any ranking."""

    width: Annotated[
        int | None,
        Setting(
            "The states that are kept. null widens until a time limit is up; without one it is "
            f"{DEFAULT_WIDTH:,}, or 100 on OpenXOR.",
            low=1,
            high=2**30,
        ),
    ] = None
    time_limit: Annotated[float | None, Setting("The seconds for each instance.", low=0)] = None

    heeds_context_budget = True
    takes_search_steps = False

    def __post_init__(self) -> None:
        check_settings(self, "solver")
        self._widths: list[int] = []  # that gave each row of the last batch its answer

    @property
    def makes_rollouts(self) -> bool:
        return False

    def check(self, task: Task) -> None:
        super().check(task)
        if not task.samples_operators:
            raise refusal(task, "its step is not the choice of one operator")

    @abstractmethod
    def ranking(self, context: Context, batch: Batch) -> Ranking: ...

    def solve(self, context: Context, batch: Batch) -> object:
        """Tries that differ only in how they begin share one search, which may begin anywhere."""
        task, searched = context.task, batch
        if isinstance(context.task, NumberedTries):
            searched = batch.first_tries(task, min(batch.tries, views_of(task)))
        state = play(task, searched, self.paths(context, searched))
        if searched is not batch:
            rows = torch.arange(len(batch.noise.keys), device=batch.noise.keys.device)
            state = pick(state, rows // (batch.tries // searched.tries))
        return task.answers(batch.instances, state)

    def paths(self, context: Context, batch: Batch) -> Paths:
        task, device = context.task, batch.noise.keys.device
        widest = _widest_that_fits(task, batch)
        is_timed = self.time_limit is not None or context.budget.seconds is not None
        width = self.width or (_FIRST_WIDTH if is_timed else DEFAULT_WIDTH)
        if width > widest:
            raise InputError(
                f"a beam of width {width:,} cannot fit in the memory of {device}, which has room "
                f"for about {widest:,}"
            )
        if (steps := step_limits(task, batch)[0]) > _MANY_STEPS:
            say_once(
                f"The beam may have to make {steps:,} steps, at a millisecond or more each",
                logging.WARNING,
            )
        rows_at_once = min(widest, _ROWS_AT_ONCE.get(device.type, _ROWS_AT_ONCE["cpu"]))
        at_once = 1 if is_timed else max(1, rows_at_once // width)
        together = batch.tries if views_of(task) > 1 else 1  # an instance is described as a whole
        at_once = max(1, at_once // together) * together
        parts = []
        self._widths = []
        for rows in torch.arange(len(batch.noise.keys), device=device).split(at_once):
            limits = None if batch.limits is None else batch.limits[rows]
            instances = task.select(batch.instances, rows)
            some = Batch(instances, batch.noise.select(rows), (), limits, together)
            ranking = self.ranking(context, some)
            budget = context.budget
            if self.time_limit is not None and self.time_limit < budget.seconds_left:
                budget = Budget(self.time_limit)
            # Under a time limit narrow beams come first, so that there is an answer when it ends.
            first_width = min(width, _FIRST_WIDTH) if is_timed else width
            search = Search(task, ranking, some, first_width, budget)
            paths, best_width = _widen(search, widest if is_timed and not self.width else width)
            parts.append(paths)
            self._widths += [best_width] * len(rows)
            context.advance(len(rows) // batch.tries)
        self._widths = self._widths[:: batch.tries]
        return Paths.join(parts)

    def notes(self) -> list[Line]:
        return [{"width": width} for width in self._widths]


@dataclass
class BeamSearch(AnyBeam):
    """The beam that a policy guides. On OpenXOR, the paper's own beam takes its place."""

    guided: Annotated[
        bool | None,
        Setting("Whether the policy ranks the states. null is false on OpenXOR, and else true."),
    ] = None
    rank: Annotated[
        str,
        Setting(
            "By the path's probability, or by the network's value and the last operator's "
            "probability. auto takes the value for a puzzle, if the network gives one.",
            choices=("auto", "probability", "value"),
        ),
    ] = "auto"
    value_weight: Annotated[
        float | None,
        Setting("What the value counts beside a log-probability. null is the task's.", low=0),
    ] = None

    @property
    def label(self) -> str:
        return "beam"

    @property
    def uses_policy(self) -> bool:
        return True

    def check(self, task: Task) -> None:
        super().check(task)
        if self.guided is False:
            raise InputError(f"solver.guided=false is for task=openxor, not task={task.name}")

    def ranking(self, context: Context, batch: Batch) -> Ranking:
        task, network = context.task, context.policy
        policy = ready(network, description_for(task, network, batch))
        if isinstance(policy, Encoded) and policy.count != len(batch.noise.keys):
            raise refusal(task, "each view of an instance must have exactly one try")
        ranking = PolicyRanking(task, policy, None)
        tasks_weight = task.beam_value_weight if isinstance(task, BeamHints) else None
        weight = tasks_weight if self.value_weight is None else self.value_weight
        if self.rank == "value":
            return replace(ranking, value_weight=1 if weight is None else weight, needs_value=True)
        return replace(ranking, value_weight=weight) if self.rank == "auto" else ranking


@torch.no_grad()
def beam_trajectory(context: Context, batch: Batch, width: int) -> Trajectory:
    """The best path that a beam of this `width` finds for each row of `batch`, to learn from.

    The network in `context` guides it, as it is now, on the task's training form. Where an instance
    has several views, each gets a beam and a row of the result.
    """
    task, beam = context.task.for_training(), BeamSearch(width)
    beam.check(task)
    if batch.tries == 1:
        batch = batch.repeat(task, views_of(task))
    with as_sampled(context.policy):
        paths = beam.paths(replace(context, task=task), batch)
    description = description_for(task, context.policy, batch)
    return Trajectory.recorded(task, batch, partial(play, task, batch, paths), description)


def _widen(search: Search, widest: int) -> tuple[Paths, int]:
    """The best paths of this search and of wider ones, and the width that found them.

    Only the search of a single instance, in any views, may be widened. The last width is fitted to
    the time left.
    """
    best: tuple[Paths, int] | None = None
    while True:
        started = clock.now()
        paths = search.run(may_abandon=best is not None)
        if paths is not None and (best is None or _quality(paths) > _quality(best[0])):
            best = paths, search.width
        assert best is not None  # the first search is never abandoned
        budget = search.budget
        if paths is None or paths.is_exhaustive or budget.is_spent or search.width >= widest:
            return best
        # A narrow search is mostly overhead, so a much wider one may fit though this says not.
        affordable = 0.9 * budget.seconds_left / max(clock.now() - started, 1e-6)
        least = 2 if best[0].solved[0] else _WIDENING
        growth = _WIDENING if affordable > 3 * _WIDENING else max(least, affordable)
        width = min(widest, int(search.width * growth))
        search = Search(search.task, search.ranking, search.batch, width, budget)


def _quality(paths: Paths) -> tuple[bool, float]:
    return max(zip(paths.solved.tolist(), paths.scores.tolist(), strict=True))


def _widest_that_fits(task: Task, batch: Batch) -> int:
    row_bytes, operators = probe(task, batch)
    steps = step_limits(task, batch)[0]
    # Children are held with a copy or two, and with the indices that pick and sort them.
    for_each_state = children_made(1) // 2 * (4 * row_bytes + 400) + 24 * operators + 8 * steps
    device = batch.noise.keys.device
    if device.type != "cuda":
        return memory.host_share() // for_each_state
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return (torch.cuda.mem_get_info(device)[0] + cached) // for_each_state
