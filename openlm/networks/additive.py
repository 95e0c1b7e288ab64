"""A sum of listed terms of a move's named features, with free outputs for a search's controls."""

from typing import Annotated

import torch
from torch import Tensor, nn

from openlm.core.errors import InputError
from openlm.core.network import Network
from openlm.core.settings import Setting


class Additive(Network):
    """The first output is a weighted sum of terms, and each of the others is one free weight.

    A term is `{feature: 0, unit: 2, start: 1}`: the level of that feature, times `unit`, times a
    weight that begins as `start`. With `up_to: 3`, 1 takes the place of a level of at most 3, and 0
    of a higher one. The units make the weights equally sensitive, which evolution needs.

    The last feature has no terms. Its level picks one of `sets` sets of weights.
    """

    name = "additive"

    def __init__(
        self,
        features: int,
        outputs: int,
        terms: Annotated[
            list[dict[str, float]] | None,
            Setting("Each has a feature's number, and may have unit, start and up_to."),
        ] = None,
        sets: Annotated[int, Setting("The levels of the last feature.", low=1)] = 1,
    ) -> None:
        super().__init__()
        self.terms = terms or []
        for term in self.terms:
            is_known = term.keys() <= {"feature", "unit", "start", "up_to"}
            if not (is_known and term.get("feature") in range(features - 2)):
                raise InputError(
                    f"model.terms has {term}, but a term has a feature from 0 to {features - 3}, "
                    "and may have unit, start and up_to"
                )
        starts = torch.tensor([float(term.get("start", 0)) for term in self.terms])
        self.weights = nn.Parameter(starts.repeat(sets, 1))
        self.free = nn.Parameter(torch.zeros(outputs - 1))

    def forward(self, features: Tensor) -> Tensor:
        """The last input marks that there is no move, and is not read."""
        levels = features.movedim(-1, 0).contiguous()
        sets = levels[-2].long().clamp(0, len(self.weights) - 1)
        logits = torch.zeros_like(levels[0])
        for term, weights in zip(self.terms, self.weights.T, strict=True):
            level = levels[int(term["feature"])]
            value = (level <= term["up_to"]).to(level.dtype) if "up_to" in term else level
            logits = logits + weights[sets] * (value * term.get("unit", 1))
        return torch.cat([logits[..., None], self.free.expand(*logits.shape, -1)], -1)
