"""What the verifier finds in a batch of operators, whichever of its three forms runs."""

from typing import NamedTuple

import torch
from torch import Tensor


class Findings(NamedTuple):
    """All are [rows]."""

    valid: Tensor  # bool: every constraint is met
    satisfiable: Tensor  # bool
    checkpoint_share: Tensor  # float64; 1 where there is no checkpoint
    target_met: Tensor  # bool
    culprit: Tensor  # int64: the first impossible constraint, or else the first violated one

    @classmethod
    def blank(cls, rows: int, device: torch.device) -> "Findings":
        """Uninitialised, for a kernel to fill."""
        dtypes = torch.bool, torch.bool, torch.float64, torch.bool, torch.int64
        return cls(*(torch.empty(rows, dtype=dtype, device=device) for dtype in dtypes))
