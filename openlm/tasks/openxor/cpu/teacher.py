"""The `reachable` teacher's counts as a compiled loop. `teachers.reachable` is its plain twin."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from openlm.core.compiling import Bytes, Kernel
from openlm.tasks.openxor.cpu.packing import lowest, read_word
from openlm.tasks.openxor.cpu.rows import as_arrays
from openlm.tasks.openxor.instances import Instances
from openlm.tasks.openxor.observation import Observer


def forced_choices(observer: Observer, instances: Instances) -> Tensor:
    """float32 [observations, 2]: the share of the forced choices that each (row, operator) has."""
    counts = np.zeros((observer.table_size, 2), np.int64)
    _count(*as_arrays(instances), observer.window, observer.see_constraint, counts)
    one_choice = np.float32(1) / np.float32(max(1, counts.sum()))  # rounded as the twin rounds it
    return torch.from_numpy((counts * float(one_choice)).astype(np.float32))


@Kernel
def _count(
    bits: Bytes,
    positions: NDArray[np.int32],
    values: Bytes,
    window: int,
    see_constraint: bool,
    counts: NDArray[np.int64],
) -> None:
    """A stretch forces a choice at its last 1: XOR exactly if the accumulator is not yet right."""
    for row in range(len(bits)):
        begin = 0
        for constraint in range(positions.shape[1]):
            end = min(positions[row, constraint], bits.shape[1])
            required = values[row, constraint] & 1
            pivot = end - 1
            while pivot >= begin and not bits[row, pivot]:
                pivot -= 1
            if pivot >= begin:
                visible = lowest(read_word(bits[row], pivot), window)
                for accumulator in range(2):
                    code = accumulator  # as `Observer.code` numbers it
                    if see_constraint:
                        code = (2 * code + required) * (window + 1) + min(end - pivot - 1, window)
                    counts[code << window | visible, accumulator ^ required] += 1
            begin = max(begin, end)
