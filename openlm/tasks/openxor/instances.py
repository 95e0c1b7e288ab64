"""Batches of OpenXOR instances (Definition 1), and of answers to them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from openlm.core.trees import map_tensors
from openlm.cuda.paths import on_host

NOP, XOR = 0, 1
MAX_LENGTH = 16_777_216
MAX_WORD_BITS = 8


@dataclass(frozen=True)
class Instances:
    """A ragged batch.

    A *constraint* is a checkpoint or the target, and its *stretch* is the operators between the
    constraint before it and itself. A row lists its checkpoints by position, then its target, which
    is repeated to fill the row. A repeat has an empty stretch and asks nothing new.
    """

    bits: Tensor  # uint8 [rows, width]: words of `word_bits` bits, zero past a row's length
    positions: Tensor  # int32 [rows, constraints]: operators applied when each is checked
    values: Tensor  # uint8 [rows, constraints]: the accumulator that each requires
    checkpoint_counts: Tensor  # int32 [rows]
    word_bits: int = 1

    def __len__(self) -> int:
        return self.bits.shape[0]

    def __getitem__(self, rows: int | slice | list[int] | Tensor) -> "Instances":
        """A batch of the rows that a number, a slice, a list or a mask picks."""
        picked = torch.arange(len(self), device=self.device)[rows].view(-1)
        return map_tensors(lambda tensor: tensor[picked], self)

    @property
    def width(self) -> int:
        return self.bits.shape[1]

    @property
    def device(self) -> torch.device:
        return self.bits.device

    @property
    def lengths(self) -> Tensor:
        return self.positions[:, -1]

    @property
    def targets(self) -> Tensor:
        return self.values[:, -1]

    @property
    def starts(self) -> Tensor:
        """int32 [rows, constraints]: the index of each stretch's first operator."""
        return previous(self.positions)

    def inside(self) -> Tensor:
        """uint8 [rows, width]: 1 within a row's length."""
        index = torch.arange(self.width, dtype=torch.int32, device=self.device)
        return (index < self.lengths[:, None]).view(torch.uint8)

    def trim(self, ops: Tensor) -> Tensor:
        """`ops`, set in place to NOP past each row's length."""
        # Only a CPU can see that there is nothing to do without a stall.
        if on_host(ops) and (self.lengths == self.width).all():
            return ops
        return ops.bitwise_and_(self.inside())

    def spread(self, per_stretch: Tensor) -> Tensor:
        """[rows, width]: each stretch's integer at all of its operators.

        Differences are summed, so empty stretches cancel, and uint8 wrapping does no harm.
        """
        steps = per_stretch.new_zeros(len(self), self.width + 1)
        steps.scatter_add_(1, self.starts.long(), per_stretch - previous(per_stretch))
        return steps[:, :-1].cumsum(1, dtype=per_stretch.dtype)


@dataclass(frozen=True)
class Answers:
    ops: Tensor  # uint8 [rows, width]: NOP or XOR, and NOP past a row's length
    attempted: Tensor | None = None  # bool [rows]; None when all were
    reached_solver: Tensor | None = None  # bool [rows]; False after a transport error


def previous(x: Tensor) -> Tensor:
    """Each column replaced by the one before it, and the first by zero."""
    return padded(x[:, :-1], 1, 0)


def padded(x: Tensor, before: int, after: int) -> Tensor:
    """A contiguous copy between columns of zeros. On bytes, torch's own copy is not vectorised."""
    result = x.new_empty(len(x), before + x.shape[1] + after)
    result[:, :before], result[:, before + x.shape[1] :] = 0, 0
    torch.bitwise_or(x, x, out=result[:, before : before + x.shape[1]])
    return result
