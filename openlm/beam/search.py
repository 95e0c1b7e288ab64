"""One beam search of a given width, for all instances of a batch side by side.

Each step ranks the children of the states in the beam, makes the best of them, sets aside those
that have finished, and keeps the best `width` of the others that are no duplicates. Only operators
are remembered, and the best path is played again at the end to give the task's own answer.
"""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import pad

from openlm.beam.ranking import Ranking
from openlm.beam.states import fingerprints, has_hidden_fields, pick
from openlm.core.abilities import BeamHints
from openlm.core.batch import Batch
from openlm.core.budget import Budget
from openlm.core.defaults import Rewards
from openlm.core.network import Memory
from openlm.core.overrides import defining_class
from openlm.core.task import Task
from openlm.core.trees import map_tensors
from openlm.rollout.loop import step_limits
from openlm.rollout.step import Carry, Recorder, Stepper

_RANKED_AT_ONCE = {"cpu": 2**11, "cuda": 2**16}  # rows; on a CPU they stay in the cache
_STEPS_REMEMBERED = 2  # a child that repeats a state of the last few steps is a duplicate too


def children_made(width: int) -> int:
    """More are made than are kept, since some turn out to be duplicates."""
    return 2 * width + 2


@dataclass(frozen=True)
class Beam:
    """The rows are in the order of their instances, and for each instance in order of merit."""

    owner: Tensor  # int64 [rows]: the instance
    state: object
    memory: Memory
    merit: Tensor  # float [rows]
    parent: Tensor  # int64 [rows]: a row of the beam one step earlier
    operator: Tensor  # int64 [rows]: what was applied to it


@dataclass(frozen=True)
class Paths:
    """The best finished path of each instance."""

    operators: Tensor  # int64 [instances, steps], padded
    lengths: Tensor  # int64 [instances]
    solved: Tensor  # bool [instances]
    scores: Tensor  # float64 [instances], by `Task.rollout_score`
    is_exhaustive: bool  # whether no state was ever left out for lack of width

    @staticmethod
    def join(parts: list["Paths"]) -> "Paths":
        steps = max(part.operators.shape[1] for part in parts)
        padded = [
            replace(part, operators=pad(part.operators, (0, steps - part.operators.shape[1])))
            for part in parts
        ]
        joined: Paths = map_tensors(lambda *each: torch.cat(each), *padded)
        return joined


@dataclass(frozen=True)
class _Seen:
    """States by their fingerprints. Where duplicates may differ, the other two fields say how."""

    keys: Tensor  # int64 [rows]
    scores: Tensor | None = None  # float64 [rows]
    whole_keys: Tensor | None = None  # int64 [rows]

    def worth_keeping(self, count: int) -> tuple[Tensor, Tensor | None]:
        """For the last `count` rows: whether each is, and in which turn, if not in their order.

        The duplicate with the best score takes the place of the first. One that ties with it may
        yet end better, so it comes after all the others.
        """
        if self.scores is None or self.whole_keys is None:
            return _is_first(self.keys)[-count:], None
        _, group = self.keys.unique(return_inverse=True)
        best = self.scores.scatter_reduce(0, group, self.scores, "amax", include_self=False)
        is_best = self.scores == best[group]
        is_winner = is_best & _is_first(2 * group + is_best)
        group, turns = group[-count:], torch.arange(count, device=group.device)
        firsts = torch.full_like(self.keys, count).scatter_reduce(0, group, turns, "amin")
        turns = torch.where(is_winner[-count:], firsts[group], count + turns)
        return (is_best & _is_first(self.whole_keys))[-count:], turns


class Search:
    """Once the budget is spent, the beam narrows to one state, which soon gives some answer."""

    def __init__(
        self, task: Task, ranking: Ranking, batch: Batch, width: int, budget: Budget
    ) -> None:
        self.task, self.ranking, self.batch = task, ranking, batch
        self.width, self.budget = width, budget
        limit, limits = step_limits(task, batch)
        keys = batch.noise.keys
        self.limits = torch.full_like(keys, limit) if limits is None else limits
        self.trail: list[tuple[Tensor, Tensor]] = []  # each earlier beam's parents and operators
        self.is_exhaustive = True
        # Of each instance's best finished path: its length, and its last step's parent and operator
        self.best_end = keys.new_full((len(keys), 3), -1)
        self.best_solved = torch.zeros_like(keys, dtype=torch.bool)
        self.best_score = torch.full_like(keys, -math.inf, dtype=torch.float64)

    def run(self, may_abandon: bool = False) -> Paths | None:
        """With `may_abandon`, a search that outlasts its budget gives None at once."""
        everyone = torch.arange(len(self.limits), device=self.limits.device)
        state = self.task.start(self.batch.instances, self.batch.noise.fork("task"))
        beam = Beam(everyone, state, None, everyone.float() * 0, everyone, everyone * 0)
        earlier: list[_Seen] = []
        # Duplicates may differ in a field that is not compared, such as the route and its cost.
        may_differ = has_hidden_fields(state) and not _first_solution_is_best(self.task)
        while True:
            is_open, ends_by_itself = self._set_finished_aside(beam)
            if not is_open.any():
                return self._best_paths()
            seen = _Seen(fingerprints(beam.state, beam.owner))
            if may_differ:
                scores = self.task.rollout_score(self._instances_of(beam.owner), beam.state)
                whole = fingerprints(beam.state, beam.owner, whole=True)
                seen = _Seen(seen.keys, scores.double().nan_to_num(-math.inf), whole)
            kept = self._best_new_rows(beam.owner, seen, is_open, earlier)
            if ends_by_itself:  # else it may have to mark time until its limit
                earlier = [*earlier, pick(seen, kept)][-_STEPS_REMEMBERED:]
            beam = pick(beam, kept)
            while (ranked := self._rank(beam)) is None:
                if may_abandon:
                    return None
                self.width = 1
                self.is_exhaustive = False
                beam = pick(beam, _where(_places(beam.owner) == 0))
            self.trail.append((beam.parent.int(), beam.operator.int()))
            beam = self._children(beam, *ranked)

    def _instances_of(self, owner: Tensor) -> object:
        return self.task.select(self.batch.instances, owner)

    def _rank(self, beam: Beam) -> tuple[Tensor, Memory] | None:
        """None if the budget is spent, and the beam has yet to narrow."""
        at_once = _RANKED_AT_ONCE.get(beam.owner.device.type, _RANKED_AT_ONCE["cpu"])
        parts = []
        for first in range(0, len(beam.owner), at_once):
            if self.width > 1 and self.budget.is_spent:
                return None
            some = pick(beam, slice(first, first + at_once))
            instances = self._instances_of(some.owner)
            parts.append(self.ranking(instances, some.state, some.memory, some.merit, some.owner))
        merits, memory = map_tensors(lambda *each: torch.cat(each), *parts)
        return merits, memory

    def _children(self, beam: Beam, merits: Tensor, memory: Memory) -> Beam:
        places = _places(beam.owner)
        operators = merits.shape[1]
        by_instance = merits.new_full(
            (len(self.limits), int(places.max()) + 1, operators), -math.inf
        )
        by_instance[beam.owner, places] = merits
        by_instance = by_instance.flatten(1)
        merit, chosen = by_instance.topk(min(children_made(self.width), by_instance.shape[1]))
        owner, rank = (merit > -math.inf).nonzero().unbind(1)
        if self.is_exhaustive:
            self.is_exhaustive = len(owner) == int((merits > -math.inf).sum())
        chosen = chosen[owner, rank]
        parent = torch.searchsorted(beam.owner, owner) + chosen // operators
        operator = chosen % operators
        state = self.task.apply(self._instances_of(owner), pick(beam.state, parent), operator)
        return Beam(owner, state, pick(memory, parent), merit[owner, rank], parent, operator)

    def _set_finished_aside(self, beam: Beam) -> tuple[Tensor, bool]:
        """bool [rows]: those to search on from. Also whether the task says when a row has ended."""
        running = self.task.running(self._instances_of(beam.owner), beam.state)
        is_open = self.limits[beam.owner] > len(self.trail)
        if running is not None:
            is_open &= running
        if not is_open.all():
            self._note_best(pick(beam, _where(~is_open)))
            if _first_solution_is_best(self.task):
                is_open &= ~self.best_solved[beam.owner]
        return is_open, running is not None

    def _note_best(self, finished: Beam) -> None:
        """A solved path is better than any other. Then the score decides, and then the merit."""
        task, instances = self.task, self._instances_of(finished.owner)
        solved = task.verify(instances, task.answers(instances, finished.state)).solved
        scores = task.rollout_score(instances, finished.state).double().nan_to_num(-math.inf)
        order = scores.argsort(descending=True, stable=True)
        order = order[(2 * finished.owner + ~solved)[order].argsort(stable=True)]
        rows = order[_places(finished.owner[order]) == 0]
        owner = finished.owner[rows]
        is_tie = solved[rows] == self.best_solved[owner]
        is_better = torch.where(is_tie, scores[rows] > self.best_score[owner], solved[rows])
        rows = rows[is_better | (self.best_end[owner, 0] < 0)]
        owner = finished.owner[rows]
        steps = torch.full_like(rows, len(self.trail))
        ends = [steps, finished.parent[rows], finished.operator[rows]]
        self.best_end[owner] = torch.stack(ends, 1)
        self.best_solved[owner] = solved[rows]
        self.best_score[owner] = scores[rows]

    def _best_new_rows(
        self, owner: Tensor, seen: _Seen, is_open: Tensor, earlier: list[_Seen]
    ) -> Tensor:
        rows = _where(is_open)
        owner = owner[rows]
        every: _Seen = map_tensors(lambda *each: torch.cat(each), *earlier, pick(seen, rows))
        is_new, turns = every.worth_keeping(len(rows))
        # An instance that has nothing but duplicates goes on with the best of them.
        new_counts = torch.zeros_like(self.limits).index_add_(0, owner, is_new.long())
        is_new |= (new_counts[owner] == 0) & (_places(owner) == 0)
        new = _where(is_new)
        if turns is not None:
            new = new[(2 * len(rows) * owner + turns)[new].argsort()]
        fits = _places(owner[new]) < self.width
        self.is_exhaustive = self.is_exhaustive and bool(fits.all())
        return rows[new[fits]]

    def _best_paths(self) -> Paths:
        lengths, row, last_operator = self.best_end.unbind(1)
        operators = lengths.new_zeros(len(lengths), len(self.trail))
        for step in reversed(range(len(self.trail))):
            operators[:, step] = torch.where(lengths == step + 1, last_operator, operators[:, step])
            if step:  # the rows of this beam were made by the operators of the step before
                parents, applied = self.trail[step]
                is_on_path = lengths > step
                at = row * is_on_path
                operators[:, step - 1] = applied[at] * is_on_path
                row = torch.where(is_on_path, parents[at], row)
        return Paths(operators, lengths, self.best_solved, self.best_score, self.is_exhaustive)


def play(task: Task, batch: Batch, paths: Paths, record: Recorder | None = None) -> object:
    """The state at the end of the paths. A row that has finished gets any available operator."""
    instances = batch.instances
    stepper = Stepper(task, torch.nn.Identity(), instances)
    state = task.start(instances, batch.noise.fork("task"))
    carry = Carry(state, None, step_limits(task, batch)[1])
    for step in range(int(paths.lengths.max())):
        operator = paths.operators[:, step]
        has_ended = paths.lengths <= step
        if has_ended.any():
            available = task.observe(instances, carry.state).available
            if available is not None:
                operator = torch.where(has_ended, available.byte().argmax(1), operator)
        if record is not None:
            record(task.observe(instances, carry.state), operator, ~has_ended)
        carry = stepper.apply(carry, operator, None)
    return carry.state


def _first_solution_is_best(task: Task) -> bool:
    """It is where all solutions score the same, as they do by default."""
    if isinstance(task, BeamHints):
        return task.first_solution_is_best
    return all(defining_class(type(task), name) is Rewards for name in ("reward", "rollout_score"))


def _is_first(keys: Tensor) -> Tensor:
    ordered, order = keys.sort(stable=True)
    is_first = torch.ones_like(order, dtype=torch.bool)
    is_first[order[1:]] = ordered[1:] != ordered[:-1]
    return is_first


def _where(mask: Tensor) -> Tensor:
    return mask.nonzero()[:, 0]


def _places(owner: Tensor) -> Tensor:
    """int64 [rows]: how many rows of the same instance come before each one."""
    counts = torch.bincount(owner)
    return torch.arange(len(owner), device=owner.device) - (counts.cumsum(0) - counts)[owner]
