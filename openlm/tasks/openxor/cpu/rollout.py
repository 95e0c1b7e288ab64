"""The rollout from a table, as compiled loops. `scan.by_tensors` is their plain twin.

Tables are indexed [accumulator, required value, distance, window]. The distance is the number of
operators after this one in its stretch, and stops at the window's size, which means "farther".
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from openlm.core.compiling import Bytes, Kernel, count_ones, inlined, random_uniform, u64
from openlm.core.noise import Noise
from openlm.tasks.openxor.cpu.packing import lowest, read_word, write_word
from openlm.tasks.openxor.cpu.rows import as_arrays, for_rows
from openlm.tasks.openxor.instances import Instances

_MOST_INDEX_BITS = 16  # of a table of leaps, so that it stays in the cache
_NO_STEPS = 1 << 24  # the entry of an empty leap, which leaves the accumulator as it is
# One word serves this many leaps, or positions. It also holds the widest window after the last.
_LEAPS_IN_WORD = 4
_POSITIONS_IN_WORD = 48


def greedy(choices: Tensor, instances: Instances) -> Tensor:
    """uint8 [rows, width]: the operators of the policy whose uint8 table is `choices`.

    The next few operators follow from the accumulator, the required value, the distance and the
    bits ahead. One look-up, called a *leap*, therefore gives up to eight of them.
    """
    window = choices.shape[2] - 1
    longest = min(8, _MOST_INDEX_BITS - window + 1)
    leaps = np.empty((window + longest, 2, 2 ** (longest + window - 1)), np.uint32)
    _fill_leaps(choices.numpy(), longest, leaps)
    ops = instances.bits.new_empty(instances.bits.shape)
    arguments = leaps, window, longest, *as_arrays(instances), ops.view(-1).numpy()
    for_rows(_greedy, arguments, instances.bits.shape)
    return ops


def sampled(nop_shares: Tensor, instances: Instances, noise: Noise) -> Tensor:
    """As `greedy`, from the probabilities of NOP. Each position draws a number of its own."""
    ops = instances.bits.new_empty(instances.bits.shape)
    table, keys = (x.numpy() for x in (nop_shares.to(torch.float32), noise.keys.contiguous()))
    arguments = table, keys, *as_arrays(instances), ops.numpy()
    for_rows(_sampled, arguments, instances.bits.shape, cost=8)
    return ops


@inlined
def _leap_length(distance: int, window: int, longest: int) -> int:
    """A leap ends where the constraint comes into sight, or a multiple of `longest` before it."""
    if distance >= window:
        return distance - window + 1
    return distance + 1 if distance < longest else distance % longest + 1


@Kernel
def _fill_leaps(choices: Bytes, longest: int, leaps: NDArray[np.uint32]) -> None:
    """Fill `leaps` [distance, required value, the bits ahead].

    An entry has 16 bits for each starting accumulator: a byte of operators, and above it the
    accumulator after them. A leap is one step, and then the leap from the next smaller distance.
    The last distance's leap never sees a constraint, so it serves all larger ones.
    """
    window = choices.shape[2] - 1
    for distance in range(len(leaps)):
        length = _leap_length(distance, window, longest)
        for required in range(2):
            at_zero = choices[0, required, min(distance, window)]
            at_one = choices[1, required, min(distance, window)]
            entries = leaps[distance, required]
            shorter = leaps[distance - 1, required]
            for ahead in range(1 << (length + window - 1)):
                visible = u64(lowest(ahead, window))
                rests = shorter[u64(ahead >> 1)] if length > 1 else _NO_STEPS
                from_zero = _put_in_front(rests, 0, at_zero[visible], ahead & 1)
                from_one = _put_in_front(rests, 1, at_one[visible], ahead & 1)
                entries[u64(ahead)] = from_one << 16 | from_zero


@inlined
def _put_in_front(rests: int, accumulator: int, operator: int, bit: int) -> int:
    """Half an entry: `operator`, then the half of `rests` for the accumulator that it leaves."""
    rest = rests >> (16 * (accumulator ^ (operator & bit)))
    return rest & 0x100 | (rest & 0x7F) << 1 | operator


@Kernel
def _greedy(
    leaps: NDArray[np.uint32],
    window: int,
    longest: int,
    bits: Bytes,
    positions: NDArray[np.int32],
    values: Bytes,
    flat_ops: Bytes,
    first_row: int,
    end_row: int,
) -> None:
    """Whole words are written, so some of each is wrong until a later write replaces it."""
    width = bits.shape[1]
    for row in range(first_row, end_row):
        words = bits[row]
        out = flat_ops[row * width : end_row * width]
        accumulator = 0
        at = 0
        for constraint in range(positions.shape[1]):
            end = min(positions[row, constraint], width)
            required = u64(values[row, constraint] & 1)
            far_leaps = leaps[len(leaps) - 1, required]
            while at < end - window:
                ahead = read_word(words, at)
                chosen = _operators_in_word(far_leaps, longest, ahead, accumulator)
                write_word(out, at, chosen)
                length = min(_LEAPS_IN_WORD * longest, end - window - at)
                accumulator ^= count_ones(lowest(chosen & ahead, length)) & 1
                at += length
            while at < end:
                distance = end - at - 1
                length = _leap_length(distance, window, longest)
                ahead = lowest(read_word(words, at), length + window - 1)
                leap = leaps[u64(distance), required, u64(ahead)] >> (16 * accumulator)
                write_word(out, at, leap)
                accumulator = leap >> 8 & 1
                at += length
        _pad_with_nops(out[:width], at)


@inlined
def _operators_in_word(leaps: NDArray[np.uint32], length: int, ahead: int, accumulator: int) -> int:
    """The operators of `_LEAPS_IN_WORD` leaps in a row, as if no constraint came into sight."""
    chosen = 0
    half = 16 * accumulator
    for number in range(_LEAPS_IN_WORD):
        leap = leaps[u64((ahead >> (number * length)) & (len(leaps) - 1))] >> half
        chosen |= (leap & 0xFF) << (number * length)
        half = leap >> 4 & 16
    return chosen


@Kernel
def _sampled(
    nop_shares: NDArray[np.float32],
    keys: NDArray[np.int64],
    bits: Bytes,
    positions: NDArray[np.int32],
    values: Bytes,
    ops: Bytes,
    first_row: int,
    end_row: int,
) -> None:
    window = nop_shares.shape[2] - 1
    for row in range(first_row, end_row):
        words = bits[row]
        out = ops[row]
        key = keys[row]
        accumulator = 0
        at = 0
        for constraint in range(positions.shape[1]):
            end = min(positions[row, constraint], len(words))
            required = u64(values[row, constraint] & 1)
            while at < end:
                ahead = read_word(words, at)
                stop = min(end, at + _POSITIONS_IN_WORD)
                for index in range(at, stop):
                    uniform = random_uniform(key, index)
                    distance = u64(min(end - index - 1, window))
                    visible = u64(lowest(ahead, window))
                    # Both choices are looked up, so that no look-up waits for the accumulator.
                    at_zero = nop_shares[0, required, distance, visible] <= uniform
                    at_one = nop_shares[1, required, distance, visible] <= uniform
                    operator = (at_zero + 2 * at_one) >> accumulator & 1
                    out[u64(index)] = operator
                    accumulator ^= operator & ahead
                    ahead >>= 1
                at = stop
        _pad_with_nops(out, at)


@inlined
def _pad_with_nops(out: Bytes, length: int) -> None:
    for at in range(length, len(out)):
        out[u64(at)] = 0
