"""The accumulator of Equation 2: one step at a time, and at all positions by a prefix scan."""

import torch
from torch import Tensor

from openlm.tasks.openxor.instances import padded, previous

EVERY_BYTE = 0x0101010101010101


def apply_operator(accumulator: Tensor, word: Tensor, operator: Tensor) -> Tensor:
    return accumulator ^ (word * operator)


def trace(bits: Tensor, ops: Tensor) -> Tensor:
    """uint8 [rows, width]: the accumulator after each operator."""
    return running_xor(bits * ops)


def trace_at(bits: Tensor, ops: Tensor, index: Tensor, word_bits: int) -> Tensor:
    """`trace` at int64 `index` [rows, any] alone."""
    if word_bits > 1:
        return trace(bits, ops).gather(1, index)
    # A product with EVERY_BYTE holds running sums of the bytes, and a sum's lowest bit is the XOR.
    sums = in_groups(bits * ops, 8).mul_(EVERY_BYTE).view(torch.uint8)
    totals = sums[:, 7::8]
    by_end = totals.cumsum(1, dtype=torch.uint8).gather(1, index >> 3)
    return (by_end - sums.gather(1, index | 7) + sums.gather(1, index)).bitwise_and_(1)


def running_xor(words: Tensor) -> Tensor:
    """Along the rows of uint8 `words`: by doubling within each int64, then across the int64s."""
    width = words.shape[1]
    groups = in_groups(words, 8)
    for shift in (8, 16, 32):
        groups = (groups << shift).bitwise_xor_(groups)
    if width > 8:
        groups ^= previous(running_xor(groups.view(torch.uint8)[:, 7::8])).long().mul_(EVERY_BYTE)
    return groups.view(torch.uint8)[:, :width]


def in_groups(x: Tensor, multiple: int) -> Tensor:
    """The bytes of x as (little-endian) int64s, padded to a `multiple` of bytes. May be a view."""
    missing = -x.shape[1] % multiple
    fits = not missing and x.stride() == (x.shape[1], 1) and x.storage_offset() % 8 == 0
    return (x if fits else padded(x, 0, missing)).view(torch.int64)
