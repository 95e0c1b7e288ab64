"""A greedy policy's choices at every position, looked up eight positions at a time.

Most positions are farther from their constraint than the window reaches, so their choices follow
from the bits and the required value alone. Those near a constraint are then corrected, with one
look-up for each constraint.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from openlm.tasks.openxor import packed
from openlm.tasks.openxor.instances import Instances


def suit(window: int, instances: Instances) -> bool:
    """A constraint's corrections must fit a byte, and they pay off only where they are few."""
    return window <= 8 and 8 * instances.positions.shape[1] <= instances.width


def choices(table: Tensor, instances: Instances, bits: Tensor) -> Tensor:
    """int64 [accumulator, rows, words]: packed like `bits`.

    `table` is uint8 [accumulator, required value, distance, window's bits]. Its middle sizes are 1
    for a policy that does not see the constraint.
    """
    window, far = table.shape[-1].bit_length() - 1, table[:, :, -1]
    # A zero byte before the first, so that reading may begin before the row does.
    stream = pad(bits.view(torch.uint8).int(), (1, 2))
    codes = torch.add(stream[:, 1:-2], stream[:, 2:-1] & 2 ** (window - 1) - 1, alpha=256)
    blocks = _side_by_side([far] * 8).flatten(0, 1)
    chosen = blocks.gather(1, codes.long().view(1, -1).expand(len(blocks), -1))
    chosen = chosen.view(torch.int64).view(2, -1, *bits.shape)
    if table.shape[1] == 1:
        return chosen[:, 0]
    required = packed.spread(instances.values, instances.starts.long(), bits.shape[1])
    corrections = _side_by_side((table[:, :, :-1] ^ far[:, :, None]).unbind(2)[::-1])
    at_zero, at_one = chosen.unbind(1)
    return (
        (at_zero ^ at_one).bitwise_and_(required)
        ^ at_zero
        ^ _near(corrections, window, instances, stream, bits.shape[1])
    )


def _side_by_side(tables: Sequence[Tensor]) -> Tensor:
    """From tables for consecutive positions, one over all their bits. Bit i is table i's entry."""
    joined, overlap = tables[0], tables[0].shape[-1] // 2
    for shift, table in enumerate(tables[1:], 1):
        earlier, later = joined.view(2, -1, 1, overlap, 2**shift), table.view(2, -1, 2, overlap, 1)
        joined = torch.add(earlier, later, alpha=2**shift).flatten(2)
    return joined


def _near(table: Tensor, window: int, instances: Instances, stream: Tensor, size: int) -> Tensor:
    """`table`'s entries for the `window` positions before each constraint, within its stretch."""
    first, count = instances.positions.long() - window, 2 * window - 1
    byte = (first >> 3) + 1
    seen = stream.gather(1, byte)
    for extra in range(1, (count + 14) // 8):
        seen.add_(stream[:, extra:].gather(1, byte), alpha=256**extra)
    codes = (seen >> (first & 7) & 2**count - 1).add_(instances.values, alpha=2**count)
    outside = (instances.starts - first).clamp_(min=0)
    entries = table.flatten(1).long().gather(1, codes.view(1, -1).expand(2, -1))
    entries = entries.view(2, *codes.shape) >> outside
    first += outside
    word, offset = (first >> 6).expand_as(entries), first & 63
    placed = entries.new_zeros(2, len(codes), size + 2)
    placed.scatter_add_(2, word, entries << offset)
    placed[..., 1:].scatter_add_(2, word, entries >> 1 >> 63 - offset)
    return placed[..., :size]
