"""A local search's network, with the one that chooses among whole solvers."""

from typing import Annotated

import torch

from openlm.core.settings import Setting
from openlm.networks.additive import Additive
from openlm.problems.mixed.choosing import FEATURES


class Choosing(Additive):
    """`chooser` is a buffer, which `openlm tune` fits. No objective sees it.

    Its output layer begins at zero, and so leaves the bandit's estimates as they are.
    """

    name = "choosing"
    chooser: torch.Tensor

    def __init__(
        self,
        features: int,
        outputs: int,
        terms: Annotated[list[dict[str, float]] | None, Setting("As for model=additive.")] = None,
        sets: Annotated[int, Setting("The levels of the last feature.", low=1)] = 1,
        width: Annotated[int, Setting("Of the chooser's hidden layer.", low=1)] = 24,
    ) -> None:
        super().__init__(features, outputs, terms, sets)
        hidden = torch.randn(FEATURES + 1, width) * FEATURES**-0.5
        self.register_buffer("chooser", torch.cat([hidden, torch.zeros(1, width)]))
