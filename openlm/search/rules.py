"""The hand-made rules, for the tensor reference. Each turns a uniform number into a choice."""

from dataclasses import dataclass

import torch
from torch import Tensor

from openlm.core.observation import choose
from openlm.kernels.nogoods.layout import Kind
from openlm.search.reference import Moves

_NEVER = 2**40  # more than any count or step


@dataclass(frozen=True)
class Rule:
    """A rule, with its authors' names for its parameters. Each kind reads only its own."""

    kind: Kind
    noise: float = 0.0  # WalkSAT's and Novelty's
    walk: float = 0.0  # Novelty+'s chance of a random move
    epsilon: float = 0.0  # these two shape probSAT's polynomial
    exponent: float = 0.0
    base: float = 0.0  # of probSAT's exponential
    eta: float = 0.0  # the Metropolis rule accepts a loss of d with probability eta ^ d
    max_inc: int = 0  # PAWS's raises of the weights between two decays
    flat: float = 0.0  # PAWS's chance of a move that changes nothing

    @property
    def stays(self) -> bool:
        return self.kind == Kind.METROPOLIS

    def table(self, counts: int) -> Tensor:
        """float32: probSAT's weight by the number of breaks, or the chance to accept a loss."""
        count = torch.arange(counts, dtype=torch.float64)
        if self.kind == Kind.POLYNOMIAL:
            return ((self.epsilon + count) ** -self.exponent).float().clamp(min=1e-30)
        if self.kind == Kind.EXPONENTIAL:
            return (self.base**-count).float().clamp(min=1e-30)
        return (self.eta**count if self.kind == Kind.METROPOLIS else count).float()

    def choose(self, moves: Moves, table: Tensor, uniform: Tensor) -> Tensor:
        if self.kind == Kind.METROPOLIS:
            return metropolis(moves, table, uniform)
        if self.kind == Kind.WALKSAT:
            chances = walksat(moves, self.noise)
        elif self.kind == Kind.NOVELTY:
            chances = novelty(moves, self.noise, self.walk)
        else:
            chances = _shares(moves.available * table[moves.breaks])
        return choose(chances.log(), uniform)


def walksat(moves: Moves, noise: float) -> Tensor:
    """Selman, Kautz and Cohen: a move that breaks nothing; else by chance any, or the least."""
    least = moves.breaks.masked_fill(~moves.available, _NEVER).amin(1, keepdim=True)
    walk = (least > 0).double() * noise
    return walk * _shares(moves.available) + (1 - walk) * _shares(
        moves.available & (moves.breaks == least)
    )


def novelty(moves: Moves, noise: float, walk: float) -> Tensor:
    """Hoos's Novelty+: the best by make - break, the older on a tie.

    If the best is the most recently moved, the second best is taken with probability `noise`. With
    probability `walk`, any move is.
    """
    slots = torch.arange(moves.available.shape[1], device=moves.available.device)

    def best_of(allowed: Tensor) -> Tensor:
        score = (moves.makes - moves.breaks).masked_fill(~allowed, -_NEVER)
        tied = allowed & (score == score.amax(1, keepdim=True))
        return allowed & (
            slots == moves.last_move.masked_fill(~tied, _NEVER).argmin(1, keepdim=True)
        )

    best = best_of(moves.available)
    second = best_of(moves.available & ~best)
    newest = moves.last_move == moves.last_move.amax(1, keepdim=True).clamp(min=1)
    switch = ((best & newest).any(1) & second.any(1))[:, None].double() * noise
    return walk * _shares(moves.available) + (1 - walk) * ((1 - switch) * best + switch * second)


def metropolis(moves: Moves, acceptance: Tensor, uniform: Tensor) -> Tensor:
    """Focused Metropolis search: a random move, which is taken or not by its loss alone."""
    count = moves.real.sum(1)
    scaled = uniform * count
    slot = scaled.long().minimum(count - 1).clamp(min=0)
    loss = (moves.breaks - moves.makes).gather(1, slot[:, None])[:, 0]
    return torch.where(scaled - slot < acceptance[loss.clamp(min=0)], slot, count)


def _shares(weights: Tensor) -> Tensor:
    return weights.double() / weights.sum(1, keepdim=True)
