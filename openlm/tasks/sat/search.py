"""The search as tensors: the reference, and the path on CUDA.

A step picks an unsatisfied clause uniformly, and flips one of its variables, the *candidates*.
Its shapes are fixed by the formulas, so it reads nothing back, and never stalls a GPU.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from openlm.core.noise import Noise
from openlm.tasks.sat.formulas import Formulas, true_counts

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
    def tally(literals: Tensor, true_count: int) -> tuple[Tensor, Tensor]:
        slot, clause, real = _holding(formulas, literals)
        hit = (real & (state.true_counts.gather(1, clause) == true_count)).long()
        zeros, repairs = torch.zeros_like(literals), hit * state.repairs.gather(1, clause)
        return zeros.scatter_add(1, slot, hit), zeros.scatter_add(1, slot, repairs)

    (breaks, broken), (makes, made) = tally(state.candidates ^ 1, 1), tally(state.candidates, 0)
    variable = state.candidates.clamp(min=0) >> 1
    last_flip, counts = state.last_flip.gather(1, variable), state.flip_counts.gather(1, variable)
    # A finished row needs something to choose; its choice is ignored.
    available = state.candidates >= 0
    available[:, 0].fill_(True)
    return Candidates(available, breaks, makes, broken, made, last_flip, counts.long())


def flip(formulas: Formulas, state: State, slot: Tensor) -> State:
    """Flip each running row's candidate `slot`, in place, and pick the next clauses."""
    running, flips = state.running[:, None], state.flips + state.running
    literal = state.candidates.gather(1, slot[:, None])
    variable = literal.clamp(min=0) >> 1
    state.assignment.scatter_(1, variable, state.assignment.gather(1, variable) ^ running)
    state.last_flip.scatter_reduce_(1, variable, flips[:, None] * running, "amax")
    state.flip_counts.scatter_add_(1, variable, running.int())

    _, clause, real = _holding(formulas, literal)
    state.repairs.scatter_add_(1, clause, (real & (state.true_counts.gather(1, clause) == 0)).int())
    state.true_counts.scatter_add_(1, clause, real.int())
    _, clause, real = _holding(formulas, literal ^ 1)
    state.true_counts.scatter_add_(1, clause, -real.int())

    period = (MEMORY * formulas.variable_counts).clamp_(min=1)
    forgets = (running & (flips % period == 0)[:, None]).int()
    state.repairs.bitwise_right_shift_(forgets)
    state.flip_counts.bitwise_right_shift_(forgets)
    return _pick_clause(formulas, replace(state, flips=flips))


def _holding(formulas: Formulas, literals: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """[rows, reach]: a column of `literals`, a clause that holds it, and False in the padding."""
    slot, clause = formulas.occurrences.in_rows(formulas.formula, literals, formulas.reach)
    return slot, clause.clamp(min=0), clause >= 0


def _pick_clause(formulas: Formulas, state: State) -> State:
    so_far = (state.true_counts == 0).cumsum(1, dtype=torch.int32)
    unsatisfied = so_far[:, -1].long()
    rank = (state.clause_noise.word_at(state.flips) & 0xFFFFFFFF) * unsatisfied >> 32
    goes_on = (unsatisfied > 0) & ~formulas.has_empty_clause[formulas.formula]
    clause = torch.where(goes_on[:, None], torch.searchsorted(so_far, rank.int()[:, None] + 1), -1)
    candidates = formulas.clauses.in_rows(formulas.formula, clause, formulas.longest_clause)[1]
    return replace(state, unsatisfied=unsatisfied, candidates=candidates)
