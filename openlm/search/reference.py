"""The search as tensors: the reference that both kernels are held to, and the path of any network.

A step picks violated nogoods uniformly. A *move* gives one of their variables another value. Shapes
are fixed by the problems, so a step reads nothing back, and can be replayed as a graph.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from openlm.core.noise import Noise
from openlm.cuda.paths import on_host
from openlm.kernels.nogoods.indexed import (
    BITS,
    FIRST_LITERAL,
    FIRST_NOGOOD,
    NOGOODS,
    PERIOD,
    VALUES,
    SearchOptions,
)
from openlm.kernels.nogoods.layout import MOST_REPAIRS, SWEEP
from openlm.search.problems import EngineAnswers, NogoodBatch


@dataclass(frozen=True)
class State:
    """All have rows first. Counts are halved every so many steps, to stay recent."""

    table: Tensor  # each row's line of `Arrays.table`
    limits: Tensor
    progress_steps: Tensor
    noise: Noise  # picks the nogoods
    steps: Tensor
    sweep_time: Tensor
    violated: Tensor
    best: Tensor  # the fewest violated so far
    best_value: Tensor
    value: Tensor  # this and the next three are [rows, variables]
    last_move: Tensor  # the step's number, from 1; 0 for never
    moved_at: Tensor  # in sweep time
    move_counts: Tensor
    left_at: Tensor  # [rows, literals]: the sweep time when it last stopped holding
    held: Tensor  # [rows, literals]: the time for which it had held by then
    missing: Tensor  # [rows, nogoods]: its literals that do not hold; 0 means violated
    repairs: Tensor  # [rows, nogoods]: how often a move has ended its violation
    old: Tensor  # [rows, choices]: each move's literal that holds now; -1 past the last move
    new: Tensor  # and the one that would hold instead
    sizes: Tensor  # and the number of literals in its nogood

    @property
    def running(self) -> Tensor:
        return (self.violated > 0) & (self.steps < self.limits)


@dataclass(frozen=True)
class Moves:
    """What each move would do. All are [rows, choices]."""

    real: Tensor  # bool: False for staying and for padding
    available: Tensor  # bool
    breaks: Tensor  # nogoods that it would violate
    makes: Tensor  # violations that it would end
    broken_repairs: Tensor  # the sum of `repairs` over the former
    made_repairs: Tensor  # and over the latter
    near_breaks: Tensor  # nogoods that it would bring to one literal from violation
    near_makes: Tensor  # nogoods that it would take away from there
    old_occurrences: Tensor
    new_occurrences: Tensor
    last_move: Tensor


def start(problems: NogoodBatch, plan: SearchOptions, noise: Noise) -> State:
    indexed = problems.indexed
    value = problems.first_values(noise).long()
    table = problems.arrays_on(problems.device).table[problems.problem]
    zeros = torch.zeros_like(problems.problem)
    missing = value.new_ones(len(value), indexed.most_nogoods, dtype=torch.int32)
    for number, rows in problems.groups():
        one = indexed.indexes[number]
        own = torch.from_numpy(rows).to(value.device)
        literals, sizes = (
            torch.from_numpy(x).to(value.device).long() for x in (one.literals, one.sizes)
        )
        misses = value.short()[own][:, literals >> one.bits] != literals % 2**one.bits
        counts = missing.new_zeros(len(own), len(sizes))
        missing[own, : len(sizes)] = counts.index_add_(
            1, torch.repeat_interleave(sizes), misses.int()
        )
    violated = (missing == 0).sum(1)
    per_literal = value.new_zeros(len(value), indexed.most_literals)
    state = State(
        table=table,
        limits=problems.by_row(plan.limits),
        progress_steps=problems.by_row(plan.progress_steps),
        noise=noise.fork("clause"),
        steps=zeros,
        sweep_time=zeros,
        violated=violated,
        best=violated,
        best_value=value.short(),
        value=value.short(),
        last_move=torch.zeros_like(value),
        moved_at=torch.zeros_like(value),
        move_counts=torch.zeros_like(value),
        left_at=per_literal,
        held=per_literal.clone(),
        missing=missing,
        repairs=torch.zeros_like(missing),
        old=zeros,
        new=zeros,
        sizes=zeros,
    )
    return _pick(problems, plan.picks, plan.stay, state)


def variables_of(state: State, literals: Tensor) -> Tensor:
    return literals.clamp(min=0) >> state.table[:, BITS, None]


def examine(problems: NogoodBatch, picks: int, stay: bool, state: State) -> Moves:
    def tally(literals: Tensor, missing: int) -> tuple[Tensor, ...]:
        slot, nogood, real = _occurrences(
            problems, state, literals, picks * problems.indexed.most_visited
        )
        found = state.missing.gather(1, nogood)
        zeros = torch.zeros_like(literals)
        hit = real & (found == missing)
        near = real & (found == missing + 1)
        terms = hit, hit * state.repairs.gather(1, nogood), near, real
        return tuple(zeros.scatter_add(1, slot, term.long()) for term in terms)

    breaks, broken, near_breaks, new_occurrences = tally(state.new, 1)
    makes, made, near_makes, old_occurrences = tally(state.old, 0)
    real = state.old >= 0
    slots = torch.arange(state.old.shape[1], device=problems.device)
    # Staying comes after the moves. A finished row needs something to choose, which is ignored.
    available = slots < (real.sum(1, keepdim=True) + stay).clamp(min=1)
    last_move = state.last_move.gather(1, variables_of(state, state.old)) * real
    return Moves(
        real,
        available,
        breaks,
        makes,
        broken,
        made,
        near_breaks,
        near_makes,
        old_occurrences,
        new_occurrences,
        last_move,
    )


def step(problems: NogoodBatch, picks: int, stay: bool, state: State, slot: Tensor) -> State:
    """Make each running row's choice `slot`, in place, and pick its next nogoods."""
    goes_on = state.running
    steps = state.steps + goes_on
    sweep_time = state.sweep_time + goes_on * (SWEEP // state.violated.clamp(min=1))
    old, new = (literals.gather(1, slot[:, None]) for literals in (state.old, state.new))
    moves = old >= 0
    variable = variables_of(state, old)

    def put(array: Tensor, at: Tensor, values: Tensor) -> None:
        array.scatter_(1, at, torch.where(moves, values.to(array.dtype), array.gather(1, at)))

    state.held.scatter_add_(
        1, old.clamp(min=0), moves * (sweep_time[:, None] - state.moved_at.gather(1, variable))
    )
    put(state.left_at, old.clamp(min=0), sweep_time[:, None])
    put(state.moved_at, variable, sweep_time[:, None])
    put(state.last_move, variable, steps[:, None])
    put(state.value, variable, new - (variable << state.table[:, BITS, None]))
    state.move_counts.scatter_add_(1, variable, moves.long())

    _, nogood, real = _occurrences(problems, state, old, problems.indexed.most_occurrences)
    repaired = (
        real
        & (state.missing.gather(1, nogood) == 0)
        & (state.repairs.gather(1, nogood) < MOST_REPAIRS)
    )
    state.repairs.scatter_add_(1, nogood, repaired.int())
    state.missing.scatter_add_(1, nogood, real.int())
    _, nogood, real = _occurrences(problems, state, new, problems.indexed.most_occurrences)
    state.missing.scatter_add_(1, nogood, -real.int())

    halves = (goes_on & (steps % state.table[:, PERIOD] == 0))[:, None]
    if not on_host(halves) or halves.any():
        state.repairs.bitwise_right_shift_(halves.int())
        state.move_counts.bitwise_right_shift_(halves.long())
    state = _pick(problems, picks, stay, replace(state, steps=steps, sweep_time=sweep_time))
    best_value = torch.where((state.violated < state.best)[:, None], state.value, state.best_value)
    return replace(state, best=torch.minimum(state.best, state.violated), best_value=best_value)


def running(problems: NogoodBatch, state: State) -> Tensor:
    """bool [rows]: the searches that go on. One solution ends a race."""
    going = state.running & (not problems.must_stop)
    return going & (state.violated > 0).all() if problems.budget is not None else going


def answers(problems: NogoodBatch, state: State) -> EngineAnswers:
    return EngineAnswers(
        problems.assignments(state.best_value),
        state.steps.cpu(),
        state.best.cpu(),
        state.violated.cpu(),
    )


def _pick(problems: NogoodBatch, picks: int, stay: bool, state: State) -> State:
    arrays = problems.arrays_on(problems.device)
    table = state.table
    so_far = (state.missing == 0).cumsum(1, dtype=torch.int32)
    state = replace(state, violated=so_far[:, -1].long())
    counters = state.steps * picks + torch.arange(picks, device=problems.device)[:, None]
    ranks = state.noise.below_at(counters, state.violated).T.int().contiguous()
    nogood = torch.searchsorted(so_far, ranks, right=True).minimum(table[:, NOGOODS, None])
    begin = arrays.nogood_starts[table[:, FIRST_NOGOOD, None] + nogood].long()
    sizes = (
        arrays.nogood_starts[table[:, FIRST_NOGOOD, None] + nogood + 1] - begin
    ) * state.running[:, None]

    others = table[:, VALUES, None] - 1  # the moves of each literal
    which, place, real = _end_to_end(sizes * others, picks * problems.indexed.most_moves + stay)
    old = arrays.literals[(begin.gather(1, which) + place // others) * real].long()
    value = old & (1 << table[:, BITS, None]) - 1
    other = place % others
    new = old - value + other + (other >= value)
    return replace(
        state,
        old=old.masked_fill(~real, -1),
        new=new.masked_fill(~real, -1),
        sizes=sizes.gather(1, which) * real,
    )


def _occurrences(
    problems: NogoodBatch, state: State, literals: Tensor, width: int
) -> tuple[Tensor, Tensor, Tensor]:
    """[rows, width]: a column of `literals`, a nogood that holds it, and False in the padding."""
    arrays = problems.arrays_on(problems.device)
    named = literals >= 0
    at = (state.table[:, FIRST_LITERAL, None] + literals) * named
    begin = arrays.occurrence_starts[at].long()
    counts = arrays.occurrence_starts[at + named] - begin
    if on_host(counts):  # where it can be seen how little is needed
        width = max(1, int(counts.sum(1).max()))
    slot, place, real = _end_to_end(counts, width)
    return slot, arrays.occurrences[(begin.gather(1, slot) + place) * real].long() * real, real


def _end_to_end(counts: Tensor, width: int) -> tuple[Tensor, Tensor, Tensor]:
    """For a row [2, 1] and a width of 4: lists [0, 0, 1, _], places [0, 1, 0, _], and a mask."""
    ends = counts.cumsum(1)
    at = torch.arange(width, device=counts.device).repeat(len(counts), 1)
    which = torch.searchsorted(ends, at, right=True).clamp_(max=counts.shape[1] - 1)
    return which, at - (ends - counts).gather(1, which), at < ends[:, -1:]
