"""A feature and a network from outside the package. Together they search at the kernel's speed."""

from torch import Tensor, nn

import openlm
from openlm.search import feature


@feature(levels=2)
def back_to_best(move):
    """Whether the move gives the variable the value that it has in the best assignment so far."""
    return move.new_value == move.best_value


class Gated(openlm.Network):
    """A gated linear unit. It has no memory, so it is run once for each entry of the table."""

    name = "gated"

    def __init__(self, features: int, outputs: int, width: int = 8) -> None:
        super().__init__()
        self.gate = nn.Linear(features, width)
        self.value = nn.Linear(features, width)
        self.output = nn.Linear(width, outputs)

    def forward(self, features: Tensor) -> Tensor:
        levels = features.log1p()
        return self.output(self.gate(levels).sigmoid() * self.value(levels))
