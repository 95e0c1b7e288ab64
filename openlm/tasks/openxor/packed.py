"""Rows of bits, 64 positions to an int64 with the first lowest, and the scan over them."""

import torch
from torch import Tensor

from openlm.tasks.openxor.instances import previous
from openlm.tasks.openxor.transitions import EVERY_BYTE, in_groups

_GATHER = 0x0102040810204080  # a product with this has byte i's lowest bit as its bit 56 + i
_SCATTER = 0x0002040810204081  # a product with this has bit i of an even byte as its bit 8i


def pack(bits: Tensor) -> Tensor:
    """int64 [rows, ceil(width / 64)], from uint8 zeros and ones."""
    return (in_groups(bits, 64) * _GATHER).bitwise_right_shift_(56).byte().view(torch.int64)


def unpack(packed: Tensor, width: int) -> Tensor:
    """uint8 [rows, width]."""
    byte = torch.arange(256, device=packed.device)
    table = ((byte & 0xFE) * _SCATTER | byte) & EVERY_BYTE
    return look_up(table, packed.view(torch.uint8)).view(torch.uint8)[:, :width]


def look_up(table: Tensor, codes: Tensor) -> Tensor:
    return table.index_select(0, codes.int().flatten()).view(codes.shape)


def scan_before(flip: Tensor, keep: Tensor) -> Tensor:
    """The value of a before each position, from 0, under a -> (a & keep) ^ flip. All are packed.

    Such maps compose into one of the same form. The positions of one int64 are composed by
    doubling, and the int64s by the same scan, so the work is linear and the depth logarithmic.
    """
    flip, drop, moved = flip.clone(), ~keep, torch.empty_like(flip)
    for shift in (1, 2, 4, 8, 16, 32):
        flip ^= torch.bitwise_left_shift(flip, shift, out=moved).bitwise_and_(~drop)
        drop |= torch.bitwise_left_shift(drop, shift, out=moved)
    before = flip << 1
    if flip.shape[1] > 1:
        entering = scan_before(pack((flip < 0).byte()), pack((drop >= 0).byte()))
        before ^= ~(drop << 1) * unpack(entering, flip.shape[1])
    return before


def spread(values: Tensor, starts: Tensor, size: int) -> Tensor:
    """`Instances.spread` for zeros and ones, packed in `size` int64s."""
    steps, word = values.long() - previous(values), starts >> 6
    within = steps.new_zeros(len(steps), size + 1).scatter_add_(1, word, steps << (starts & 63))
    changes = torch.zeros_like(within).scatter_add_(1, word, steps)
    # As -1 is all ones, minus 1 << i sets every bit from i on.
    return (changes - changes.cumsum(1) - within)[:, :size]
