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
    scratch = np.empty(8 * random_words, np.uint64)
    chosen = np.zeros(random_words, np.uint64)
    _generate(*keys, scratch, chosen, bits.numpy(), positions.numpy(), values.numpy())
    return Instances(bits, positions, values, torch.full((rows,), checkpoints, dtype=torch.int32))


@Kernel
def _generate(
    bit_keys: NDArray[np.int64],
    operator_keys: NDArray[np.int64],
    position_keys: NDArray[np.int64],
    scratch: NDArray[np.uint64],
    chosen: NDArray[np.uint64],
    bits: Bytes,
    positions: NDArray[np.int32],
    values: Bytes,
) -> None:
    """`scratch` holds a row's bits, and then its flips: the bits at which the operator is XOR."""
    length = bits.shape[1]
    scratch_bytes = scratch.view(np.uint8)
    for row in range(len(bits)):
        for number in range(len(chosen)):
            _spread(scratch, number, random_word(bit_keys[row], number))
        out = bits[row]
        for at in range(length):
            out[u64(at)] = scratch_bytes[u64(at)]
        for number in range(len(chosen)):
            flips = random_word(bit_keys[row], number) & random_word(operator_keys[row], number)
            _spread(scratch, number, flips)
        _draw_positions(position_keys[row], length, chosen, positions[row])
        begin = 0
        flips_so_far = 0
        for constraint in range(positions.shape[1]):
            end = positions[row, constraint]
            while begin + WORD <= end:
                flips_so_far ^= read_word(scratch_bytes, begin)
                begin += WORD
            flips_so_far ^= lowest(read_word(scratch_bytes, begin), end - begin)
            values[row, constraint] = count_ones(flips_so_far) & 1
            begin = end


@inlined
def _spread(scratch: NDArray[np.uint64], number: int, drawn: np.uint64) -> None:
    """Give each bit of a row's `number`-th random word the byte that `random_words` gives it."""
    for shift in range(8):
        scratch[u64(shift * (len(scratch) >> 3) + number)] = drawn >> u64(shift) & u64(EVERY_BYTE)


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
