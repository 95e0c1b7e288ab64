"""Generating instances as a compiled loop. `generator.by_tensors` is its plain twin."""

import numpy as np
import torch
from numpy.typing import NDArray

from openlm.core.compiling import Bytes, Kernel, count_ones, i64, inlined, random_word, u64
from openlm.core.noise import Noise
from openlm.tasks.openxor.cpu.packing import WORD, lowest, read_word
from openlm.tasks.openxor.instances import Instances
from openlm.tasks.openxor.transitions import EVERY_BYTE


def generate(noise: Noise, length: int, checkpoints: int) -> Instances:
    rows = len(noise.keys)
    bits = torch.empty(rows, length, dtype=torch.uint8)
    positions = torch.empty(rows, checkpoints + 1, dtype=torch.int32)
    values = torch.empty(rows, checkpoints + 1, dtype=torch.uint8)
    keys = [noise.fork(purpose).keys.numpy() for purpose in ("bits", "ops", "positions")]
    random_words = -(-length // WORD)
    row_bits, row_flips = np.empty((2, 8 * random_words), np.uint64)
    chosen = np.zeros(random_words, np.uint64)
    _generate(*keys, row_bits, row_flips, chosen, bits.numpy(), positions.numpy(), values.numpy())
    return Instances(bits, positions, values, torch.full((rows,), checkpoints, dtype=torch.int32))


@Kernel
def _generate(
    bit_keys: NDArray[np.int64],
    operator_keys: NDArray[np.int64],
    position_keys: NDArray[np.int64],
    row_bits: NDArray[np.uint64],
    row_flips: NDArray[np.uint64],
    chosen: NDArray[np.uint64],
    bits: Bytes,
    positions: NDArray[np.int32],
    values: Bytes,
) -> None:
    """`row_bits`, `row_flips` and `chosen` are scratch space for one row."""
    length = bits.shape[1]
    random_words = len(chosen)
    bit_bytes = row_bits.view(np.uint8)
    flip_bytes = row_flips.view(np.uint8)
    for row in range(len(bits)):
        for number in range(random_words):
            drawn = random_word(bit_keys[row], number)
            flips = drawn & random_word(operator_keys[row], number)
            for shift in range(8):  # the layout of `generator.random_words`
                place = u64(shift * random_words + number)
                row_bits[place] = drawn >> u64(shift) & u64(EVERY_BYTE)
                row_flips[place] = flips >> u64(shift) & u64(EVERY_BYTE)
        out = bits[row]
        for at in range(length):
            out[u64(at)] = bit_bytes[u64(at)]
        _draw_positions(position_keys[row], length, chosen, positions[row])
        begin = 0
        flips_so_far = 0
        for constraint in range(positions.shape[1]):
            end = positions[row, constraint]
            while begin + WORD <= end:
                flips_so_far ^= read_word(flip_bytes, begin)
                begin += WORD
            flips_so_far ^= lowest(read_word(flip_bytes, begin), end - begin)
            values[row, constraint] = count_ones(flips_so_far) & 1
            begin = end


@inlined
def _draw_positions(
    key: int, length: int, chosen: NDArray[np.uint64], positions: NDArray[np.int32]
) -> None:
    """Floyd's algorithm, then the target. `chosen` is a bit set that is empty before and after."""
    checkpoints = len(positions) - 1
    for number in range(checkpoints):
        limit = u64(length - checkpoints + number)
        index = (random_word(key, number) >> u64(1)) % (limit + u64(1))
        if chosen[index >> u64(6)] >> (index & u64(63)) & u64(1):
            index = limit
        chosen[index >> u64(6)] |= u64(1) << (index & u64(63))
    found = 0
    for number in range(len(chosen)):
        members = i64(chosen[number])
        chosen[number] = 0
        while members:
            positions[found] = 64 * number + count_ones(members ^ (members - 1))
            members &= members - 1
            found += 1
    positions[checkpoints] = length
