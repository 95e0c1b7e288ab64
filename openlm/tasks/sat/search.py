"""The search as tensors: the reference, and the path on CUDA.

A step picks an unsatisfied clause uniformly, and flips one of its variables, the *candidates*.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from openlm.noise import Noise
from openlm.tasks.sat.formulas import Formulas, ranges, true_counts

MEMORY = 1  # flip and repair counts are halved every MEMORY x variables flips, to stay recent


@dataclass(frozen=True)
class Answers:
    assignment: Tensor  # uint8 [rows, variables]
    flips: Tensor  # int64 [rows]
    unsatisfied: Tensor  # int64 [rows]: by the search's own count; the verifier counts afresh


@dataclass(frozen=True)
class State:
    assignment: Tensor  # uint8 [rows, variables]
    last_flip: Tensor  # int64 [rows, variables]: the number of the flip, from 1; 0 for never
    flip_counts: Tensor  # int32 [rows, variables]
    true_counts: Tensor  # int32 [rows, clauses]: kept up to date flip by flip
    repairs: Tensor  # int32 [rows, clauses]: how often a flip has made each true
    flips: Tensor  # int64 [rows]
    unsatisfied: Tensor  # int64 [rows]
    clause_noise: Noise
    candidates: Tensor  # int64 [rows, most]: the picked clause's literals, then -1; none once done

    @property
    def running(self) -> Tensor:
        return self.candidates[:, 0] >= 0


@dataclass(frozen=True)
class Candidates:
    """What a flip of each would do. All are [rows, most], and int64 but for `available`."""

    available: Tensor
    breaks: Tensor  # clauses that it would make false
    makes: Tensor  # clauses that it would make true
    broken_repairs: Tensor  # the sum of `repairs` over the former
    made_repairs: Tensor  # and over the latter
    last_flip: Tensor
    flip_counts: Tensor


def first_assignment(formulas: Formulas, noise: Noise) -> Tensor:
    counts = formulas.variable_counts
    most = max(1, int(counts.max()))
    inside = torch.arange(most, device=formulas.device) < counts[:, None]
    return ((noise.fork("assignment").words(most) < 0) & inside).byte()


def start(formulas: Formulas, noise: Noise) -> State:
    assignment = first_assignment(formulas, noise)
    counts = true_counts(formulas.clauses, formulas.formula, assignment)
    zeros = torch.zeros_like(formulas.formula)
    state = State(
        assignment=assignment,
        last_flip=torch.zeros_like(assignment, dtype=torch.int64),
        flip_counts=torch.zeros_like(assignment, dtype=torch.int32),
        true_counts=counts,
        repairs=torch.zeros_like(counts),
        flips=zeros,
        unsatisfied=zeros,
        clause_noise=noise.fork("clause"),
        candidates=zeros,
    )
    return _pick_clause(formulas, state)


def examine(formulas: Formulas, state: State) -> Candidates:
    available = state.candidates >= 0
    row, slot = available.nonzero().unbind(1)

    def tally(literal: Tensor, true_count: int) -> tuple[Tensor, Tensor]:
        request, clause = formulas.occurrences.gather(formulas.formula[row], literal)
        at = row[request], slot[request]
        hit = (state.true_counts[at[0], clause] == true_count).long()
        zeros = torch.zeros_like(state.candidates)
        repairs = hit * state.repairs[at[0], clause]
        return zeros.index_put(at, hit, True), zeros.index_put(at, repairs, True)

    false_literal = state.candidates[row, slot]
    (breaks, broken), (makes, made) = tally(false_literal ^ 1, 1), tally(false_literal, 0)
    variable = state.candidates.clamp(min=0) >> 1
    last_flip, counts = state.last_flip.gather(1, variable), state.flip_counts.gather(1, variable)
    # A finished row needs something to choose; its choice is ignored.
    available[:, 0] = True
    return Candidates(available, breaks, makes, broken, made, last_flip, counts.long())


def flip(formulas: Formulas, state: State, slot: Tensor) -> State:
    """Flip each running row's candidate `slot`, in place, and pick the next clauses."""
    running = state.running
    row, flips = running.nonzero()[:, 0], state.flips + running
    literal, formula = state.candidates[row, slot[row]], formulas.formula[row]
    variable = literal >> 1
    state.assignment[row, variable] ^= 1
    state.last_flip[row, variable] = flips[row]
    state.flip_counts[row, variable] += 1

    request, clause = formulas.occurrences.gather(formula, literal)
    state.repairs[row[request], clause] += state.true_counts[row[request], clause] == 0
    state.true_counts[row[request], clause] += 1
    request, clause = formulas.occurrences.gather(formula, literal ^ 1)
    state.true_counts[row[request], clause] -= 1

    forgets = row[flips[row] % (MEMORY * formulas.variable_counts[row]) == 0]
    state.repairs[forgets] >>= 1
    state.flip_counts[forgets] >>= 1
    return _pick_clause(formulas, replace(state, flips=flips))


def _pick_clause(formulas: Formulas, state: State) -> State:
    so_far = (state.true_counts == 0).cumsum(1, dtype=torch.int32)
    unsatisfied = so_far[:, -1].long()
    rank = (state.clause_noise.word_at(state.flips) & 0xFFFFFFFF) * unsatisfied >> 32
    clause = torch.searchsorted(so_far, rank.int()[:, None] + 1)[:, 0]
    row = ((unsatisfied > 0) & ~formulas.hopeless[formulas.formula]).nonzero()[:, 0]
    request, literal = formulas.clauses.gather(formulas.formula[row], clause[row])
    sizes = torch.bincount(request, minlength=1)
    candidates = literal.new_full((len(formulas), max(1, int(sizes.max()))), -1)
    candidates[row[request], ranges(sizes)[1]] = literal
    return replace(state, unsatisfied=unsatisfied, candidates=candidates)
