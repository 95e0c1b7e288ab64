"""The accumulator of Equation 2: one step at a time, and at all positions by a prefix scan."""

import torch
from torch import Tensor

from openlm.tasks.openxor.instances import padded, previous

EVERY_BYTE = 0x0101010101010101


def apply_operator(accumulator: Tensor, word: Tensor, operator: Tensor) -> Tensor:
    return accumulator ^ (word * operator)


def trace(bits: Tensor, ops: Tensor) -> Tensor:
    """uint8 [rows, width]: the accumulator after each operator."""
    return scan(bits * ops)


def scan(flip: Tensor, keep: Tensor | None = None) -> Tensor:
    """The values of a, from 0, under a -> (a & keep) ^ flip at each position; all are uint8.

    Such maps compose into one of the same form. Eight positions are composed inside one
    (little-endian) int64 by doubling, and the groups of eight by the same scan, so the work is
    linear and the depth logarithmic. With no `keep`, every bit is kept: a running XOR.
    """
    width = flip.shape[1]
    flips = _in_groups(flip)
    keeps = None if keep is None else _in_groups(keep)
    moved = torch.empty_like(flips)
    for shift in (8, 16, 32):
        torch.bitwise_left_shift(flips, shift, out=moved)
        flips ^= moved if keeps is None else moved.bitwise_and_(keeps)
        if keeps is not None:
            torch.bitwise_left_shift(keeps, shift, out=moved)
            keeps &= moved.bitwise_or_((1 << shift) - 1)
    if width > 8:
        after = scan(_last_of_group(flips), None if keeps is None else _last_of_group(keeps))
        moved.copy_(previous(after)).mul_(EVERY_BYTE)
        flips ^= moved if keeps is None else moved.bitwise_and_(keeps)
    return flips.view(torch.uint8)[:, :width]


def _in_groups(x: Tensor) -> Tensor:
    """A fresh int64 [rows, ceil(width / 8)] with the bytes of x."""
    return padded(x, 0, -x.shape[1] % 8).view(torch.int64)


def _last_of_group(groups: Tensor) -> Tensor:
    return groups.view(torch.uint8)[:, 7::8]
