"""The verifier as a compiled loop. `verifier.by_tensors` is its plain twin.

It reads only the instances and the operators. The accumulator is the parity of the positions so far
at which the bit and the operator are both 1, and that is counted a machine word at a time.
"""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from openlm.core.compiling import Bytes, Kernel, count_ones, i64, inlined, u64
from openlm.tasks.openxor.cpu.packing import WORD, lowest, read_word
from openlm.tasks.openxor.cpu.rows import as_arrays
from openlm.tasks.openxor.findings import Findings
from openlm.tasks.openxor.instances import Instances


def examine(instances: Instances, ops: Tensor, stop_at_violation: bool) -> Findings:
    findings = Findings.blank(len(instances), instances.device)
    arguments = (
        *as_arrays(instances),
        instances.checkpoint_counts.int().contiguous().numpy(),
        ops.contiguous().numpy(),
        stop_at_violation,
        *(column.numpy() for column in findings),
    )
    _examine(*arguments, *np.empty((4, instances.width // WORD + 1), np.int64))
    return findings


@Kernel
def _examine(
    bits: Bytes,
    positions: NDArray[np.int32],
    values: Bytes,
    checkpoint_counts: NDArray[np.int32],
    ops: Bytes,
    stop_at_violation: bool,
    valid: NDArray[np.bool_],
    satisfiable: NDArray[np.bool_],
    checkpoint_share: NDArray[np.float64],
    target_met: NDArray[np.bool_],
    culprit: NDArray[np.int64],
    ones: NDArray[np.int64],
    ones_before: NDArray[np.int64],
    flips: NDArray[np.int64],
    flips_before: NDArray[np.int64],
) -> None:
    """The last four are scratch space for a row: its packed words, and the set bits before each."""
    constraints = positions.shape[1]
    for row in range(len(bits)):
        ones_so_far = 0
        flips_so_far = 0
        for number in range(len(ones)):
            word = read_word(bits[row], number * WORD)
            flipped = word & read_word(ops[row], number * WORD)
            ones[number], ones_before[number] = word, ones_so_far
            flips[number], flips_before[number] = flipped, flips_so_far
            ones_so_far += count_ones(word)
            flips_so_far += count_ones(flipped)

        checkpoints = checkpoint_counts[row]
        first_violated = -1
        first_impossible = -1
        checkpoints_met = 0
        final = 0  # the accumulator where the rollout is taken to end
        ones_at_begin = 0
        required_before = 0
        for constraint in range(constraints):
            end = min(u64(positions[row, constraint]), u64(bits.shape[1]))
            required = values[row, constraint]
            accumulator = _count_up_to(flips, flips_before, end) & 1
            ones_at_end = _count_up_to(ones, ones_before, end)
            if not (stop_at_violation and first_violated >= 0):
                final = accumulator
                checkpoints_met += accumulator == required and constraint < checkpoints
            if first_violated < 0 and accumulator != required:
                first_violated = constraint
            # Only a 1 can change the accumulator.
            impossible = ones_at_end - ones_at_begin < required ^ required_before
            if first_impossible < 0 and impossible:
                first_impossible = constraint
            ones_at_begin = ones_at_end
            required_before = required
        valid[row] = first_violated < 0
        satisfiable[row] = first_impossible < 0
        checkpoint_share[row] = checkpoints_met / checkpoints if checkpoints > 0 else 1.0
        target_met[row] = final == values[row, constraints - 1]
        culprit[row] = first_impossible if first_impossible >= 0 else max(first_violated, 0)


@inlined
def _count_up_to(words: NDArray[np.int64], counts_before: NDArray[np.int64], end: int) -> int:
    """The set bits at the indices below `end`."""
    number = end // u64(WORD)
    return counts_before[number] + count_ones(lowest(words[number], i64(end % u64(WORD))))
