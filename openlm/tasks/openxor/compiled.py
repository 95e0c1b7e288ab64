"""The rollout from a table as one compiled loop, for large batches on a CPU."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from openlm.core.compiling import Kernel, random_uniform
from openlm.core.noise import Noise
from openlm.core.threads import in_parallel
from openlm.tasks.openxor.instances import Instances

u64 = np.uint64  # an unsigned index needs no check for a negative one


@Kernel
def _run(
    nop_shares: Any,
    bits: Any,
    positions: Any,
    values: Any,
    keys: Any,
    ops: Any,
    first: int,
    last: int,
) -> None:
    window = nop_shares.shape[2] - 1
    for row in range(first, last):
        words, out = bits[row], ops[row]
        accumulator = ahead = begin = 0  # `ahead` holds the window, with the current bit lowest
        for at in range(min(window, len(words))):
            ahead |= words[at] << at
        for constraint in range(positions.shape[1]):
            end, required = positions[row, constraint], values[row, constraint]
            for at in range(begin, end):
                uniform = random_uniform(keys[row], at) if len(keys) else np.float32(0.5)
                distance = u64(min(end - at - 1, window))
                # Both choices are looked up, so that no look-up waits for the accumulator.
                at_zero = nop_shares[0, required, distance, u64(ahead)] <= uniform
                at_one = nop_shares[1, required, distance, u64(ahead)] <= uniform
                operator = (at_zero + 2 * at_one) >> accumulator & 1
                out[u64(at)] = operator
                accumulator ^= operator & ahead
                following = words[u64(at + window)] if at + window < len(words) else 0
                ahead = ahead >> 1 | following << (window - 1)
            begin = end
        for at in range(begin, len(words)):
            out[at] = 0


def by_loop(nop_shares: Tensor, instances: Instances, noise: Noise | None) -> Tensor:
    ops = instances.bits.new_empty(instances.bits.shape)
    keys = torch.zeros(0, dtype=torch.int64) if noise is None else noise.keys
    given = (
        nop_shares.detach(),
        instances.bits,
        instances.positions.int(),
        instances.values,
        keys,
        ops,
    )
    arrays = [tensor.contiguous().numpy() for tensor in given]
    _run.prepare(*arrays, 0, 0)
    in_parallel(lambda first, last: _run(*arrays, first, last), len(instances))
    return ops
