"""What the verifier says of a cut."""

from dataclasses import dataclass

from torch import Tensor

from openlm.search import tries


@dataclass(frozen=True)
class Verdicts(tries.Verdicts):
    """Few graphs let every edge have its way, so few tries are `solved`."""

    cut: Tensor  # [rows]: the weight of the edges between the sides; float64 on weighted graphs


def as_number(cut: Tensor) -> int | float:
    """A whole one is printed without a point."""
    return int(cut) if cut % 1 == 0 else float(cut)
