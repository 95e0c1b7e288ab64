"""What the verifier says of a cut."""

from dataclasses import dataclass

from torch import Tensor

from openlm.search import tries


@dataclass(frozen=True)
class Verdicts(tries.Verdicts):
    """Few graphs let every edge have its way, so few tries are `solved`."""

    cut: Tensor  # int64 [rows]: the weight of the edges between the sides
