"""Reverse construction (section 3.5): draw bits and operators, and read constraints off them."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from openlm.core.noise import Noise
from openlm.tasks.openxor import cpu
from openlm.tasks.openxor.instances import Instances
from openlm.tasks.openxor.transitions import EVERY_BYTE, trace_at


def checkpoint_count(length: int, density: float) -> int:
    return max(round(length * density), int(density > 0))


def generate(noise: Noise, length: int, density: float, word_bits: int = 1) -> Instances:
    count = checkpoint_count(length, density)
    if word_bits == 1 and cpu.in_use(noise.keys):
        from openlm.tasks.openxor.cpu import generator

        return generator.generate(noise, length, count)
    return by_tensors(noise, length, count, word_bits)


def by_tensors(noise: Noise, length: int, count: int, word_bits: int) -> Instances:
    """An instance with `count` checkpoints for each row of `noise`."""
    bits = random_words(noise.fork("bits"), length, word_bits)
    ops = random_words(noise.fork("ops"), length, 1)
    index = pad(distinct_indices(noise.fork("positions"), length, count), (0, 1), value=length - 1)
    return Instances(
        bits=bits,
        positions=index.int() + 1,
        values=trace_at(bits, ops, index, word_bits),
        checkpoint_counts=torch.full((len(bits),), count, dtype=torch.int32, device=bits.device),
        word_bits=word_bits,
    )


def random_words(noise: Noise, length: int, word_bits: int) -> Tensor:
    """uint8 [rows, length], with as many words cut from each random byte as fit."""
    per_byte = 8 // word_bits
    drawn = noise.words(-(-length // (8 * per_byte)))
    shifts = torch.arange(per_byte, device=drawn.device)[:, None] * word_bits
    groups = drawn[:, None, :] >> shifts
    if word_bits < 8:
        groups &= EVERY_BYTE * (2**word_bits - 1)
    return groups.flatten(1).view(torch.uint8)[:, :length].contiguous()


def distinct_indices(noise: Noise, length: int, count: int) -> Tensor:
    """int64 [rows, count]: a uniform subset of 0 to length - 1, in ascending order.

    This is Floyd's algorithm with all draws made at once. Draw j is uniform up to its own limit,
    length - count + j, and gives way to that limit when its value is taken: by an equal earlier
    draw, or as the limit of an earlier draw that gave way. Pointer jumping follows those chains.
    """
    own = torch.arange(count, device=noise.keys.device)
    first_limit = length - count
    draws = noise.below(first_limit + own + 1)
    ordered, order = draws.sort(dim=1, stable=True)
    gives_way = torch.zeros_like(draws, dtype=torch.bool)
    gives_way.scatter_(1, order[:, 1:], ordered[:, 1:] == ordered[:, :-1])
    depends_on = torch.where(draws >= first_limit, draws - first_limit, own)
    for _ in range(count.bit_length()):
        gives_way = gives_way | gives_way.gather(1, depends_on)
        depends_on = depends_on.gather(1, depends_on)
    return torch.where(gives_way, first_limit + own, draws).sort(dim=1).values
