"""Handing a batch's rows to a compiled loop."""

import numpy as np
from numpy.typing import NDArray

from openlm.core.compiling import Bytes, Kernel
from openlm.core.threads import in_parallel
from openlm.tasks.openxor.instances import Instances

_WORTH_THREADS = 2**22  # positions of a greedy rollout; less is done before a thread has woken


def as_arrays(instances: Instances) -> tuple[Bytes, NDArray[np.int32], Bytes]:
    """The bits, positions and values, which share the tensors' memory where they can."""
    bits, values = (x.contiguous().numpy() for x in (instances.bits, instances.values))
    return bits, instances.positions.int().contiguous().numpy(), values


def for_rows(
    kernel: Kernel, arguments: tuple[object, ...], shape: tuple[int, ...], cost: int = 1
) -> None:
    """Call `kernel(*arguments, first_row, end_row)` on ranges that cover a batch of this shape.

    `cost` says about how many times longer a position takes than in a greedy rollout.
    """
    rows, width = shape
    if rows * width * cost < _WORTH_THREADS:
        kernel(*arguments, 0, rows)
        return
    kernel.prepare(*arguments, 0, 0)
    in_parallel(lambda first_row, end_row: kernel(*arguments, first_row, end_row), rows, 4)
