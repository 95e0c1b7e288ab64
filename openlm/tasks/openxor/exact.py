"""The exact solver, in linear time.

A constraint fixes the accumulator, so stretches are independent: each must XOR some of its words
into the difference between its two ends. That is linear algebra over GF(2). Scanning a stretch
backwards, call a word a *pivot* when the words after it cannot XOR to it. There are at most
`word_bits` pivots, and only they matter. With 1-bit words, the pivot is the stretch's last 1.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from openlm.tasks.openxor.instances import Instances, previous


@dataclass(frozen=True)
class Pivot:
    """The r-th pivot from the end of every stretch. All are [rows, constraints]."""

    index: Tensor  # int64; meaningless where `word` is 0
    word: Tensor  # uint8; 0 where the stretch has no such pivot
    reduced: Tensor  # uint8: `word`, less the lowest bit of every pivot after it
    recipe: Tensor  # uint8: bit r says that pivot r's word is part of `reduced`


@dataclass(frozen=True)
class Solution:
    ops: Tensor  # uint8 [rows, width]; valid where satisfiable
    impossible: Tensor  # bool [rows, constraints]: cannot follow from the constraint before it

    @property
    def satisfiable(self) -> Tensor:
        return ~self.impossible.any(1)


def find_pivots(instances: Instances) -> list[Pivot]:
    """Gaussian elimination in every stretch at once, one round for each bit of a word."""
    pivots: list[Pivot] = []
    remaining = instances.bits
    ends = instances.positions.long() - 1
    for rank in range(instances.word_bits):
        if pivots:
            last = instances.spread(pivots[-1].reduced)
            remaining = remaining ^ (last * _has_lowest_bit(remaining, last))
        nonzeros = remaining.clamp(max=1).cumsum(1, dtype=torch.int32)
        by_end = nonzeros.gather(1, ends)
        index = torch.searchsorted(nonzeros, by_end)
        word = instances.bits.gather(1, index) * (by_end > previous(by_end))
        reduced, recipe = _eliminate(word, pivots)
        pivots.append(Pivot(index, word, reduced, recipe | (1 << rank)))
    return pivots


def solve_exactly(instances: Instances) -> Solution:
    """The solution that uses XOR only at pivots. Algorithm 3, NOP first, finds the same one."""
    pivots = find_pivots(instances)
    left, recipe = _eliminate(instances.values ^ previous(instances.values), pivots)
    ops = torch.zeros_like(instances.bits)
    for rank, pivot in enumerate(pivots):
        ops.scatter_add_(1, pivot.index, (recipe >> rank) & 1)
    return Solution(ops, impossible=left != 0)


def _eliminate(word: Tensor, pivots: list[Pivot]) -> tuple[Tensor, Tensor]:
    """What the pivots cannot make of `word`, and which of them make the rest."""
    recipe = torch.zeros_like(word)
    for pivot in pivots:
        used = _has_lowest_bit(word, pivot.reduced)
        word = word ^ (pivot.reduced * used)
        recipe = recipe ^ (pivot.recipe * used)
    return word, recipe


def _has_lowest_bit(word: Tensor, of: Tensor) -> Tensor:
    return (word & of & -of).clamp_(max=1)
