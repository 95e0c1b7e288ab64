"""The classic rules, each as the probability that it gives every candidate."""

from dataclasses import dataclass
from enum import IntEnum

import torch
from torch import Tensor

from openlm.tasks.sat.search import Candidates

_NEVER = 2**40  # more than any count or flip number


class Kind(IntEnum):
    POLICY = 0
    WALKSAT = 1
    PROBSAT = 2
    NOVELTY = 3


@dataclass(frozen=True)
class Heuristic:
    kind: Kind
    parameters: tuple[float, float]

    def probabilities(self, candidates: Candidates) -> Tensor:
        """float64 [rows, most]."""
        rule = {Kind.WALKSAT: walksat, Kind.PROBSAT: probsat, Kind.NOVELTY: novelty}[self.kind]
        return rule(candidates, *self.parameters)


def walksat(c: Candidates, noise: float, _unused: float) -> Tensor:
    """Selman, Kautz and Cohen: a flip that breaks nothing; else by chance any, or the least."""
    least = c.breaks.masked_fill(~c.available, _NEVER).amin(1, keepdim=True)
    walk = (least > 0).double() * noise
    return walk * _shares(c.available) + (1 - walk) * _shares(c.available & (c.breaks == least))


def probsat(c: Candidates, epsilon: float, exponent: float) -> Tensor:
    """Balint and Schöning's polynomial rule, on the break count alone."""
    return _shares(c.available * (epsilon + c.breaks.double()) ** -exponent)


def novelty(c: Candidates, noise: float, walk: float) -> Tensor:
    """Hoos's Novelty+: the best by make - break, the older on a tie.

    If the best is the clause's most recently flipped, the second best is taken with probability
    `noise`. With probability `walk`, any candidate is.
    """
    slots = torch.arange(c.available.shape[1], device=c.available.device)

    def best_of(allowed: Tensor) -> Tensor:
        score = (c.makes - c.breaks).masked_fill(~allowed, -_NEVER)
        tied = allowed & (score == score.amax(1, keepdim=True))
        return allowed & (slots == c.last_flip.masked_fill(~tied, _NEVER).argmin(1, keepdim=True))

    best = best_of(c.available)
    second = best_of(c.available & ~best)
    newest = (c.last_flip * c.available).amax(1, keepdim=True)
    avoided = (best & (c.last_flip == newest) & (newest > 0)).any(1) & second.any(1)
    switch = avoided[:, None].double() * noise
    return walk * _shares(c.available) + (1 - walk) * ((1 - switch) * best + switch * second)


def _shares(weights: Tensor) -> Tensor:
    return weights.double() / weights.sum(1, keepdim=True)
