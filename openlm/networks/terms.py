"""A linear model over fixed terms of a move's named features, which evolution tunes quickly."""

from typing import Annotated

import torch
from torch import Tensor, nn

from openlm.core.errors import InputError
from openlm.core.network import Network
from openlm.core.settings import Setting
from openlm.cuda.paths import on_host

_NAMED_ONLY = "model=terms is for a search task with named features"


class Terms(Network):
    """The logit of a move is a weighted sum of these terms, where x[i] is feature i's level.

        linear_i    x[i] / 4
        log_i       log(1 + x[i])
        zero_i      1 if x[i] is 0
        excess_i    max(x[i] - x[i + 1] - 1, 0) / 2
        free_i      x[i] / 4 if x[0] is 0, from i = 1 on
        stay        -1, since the choice to stay has a logit of 0

    The last features may describe the situation and not the move, as `progress` does. Such a
    feature has no terms. It blends two sets of weights instead, one for its lowest level and one
    for its highest. Two such features blend four sets, and the first of them varies fastest.
    """

    name = "terms"

    def __init__(
        self,
        features: int,
        outputs: int,
        initial: Annotated[
            dict[str, float | list[float]] | None,
            Setting(
                "The first weights by term, such as {log_0: -2}, or with a list that has one for "
                "each set. The others start at 0."
            ),
        ] = None,
        blend: Annotated[
            list[int] | None,
            Setting("The highest level of each of the last features that blend sets of weights."),
        ] = None,
    ) -> None:
        super().__init__()
        self.blend = list(blend or [])
        numbers = range(features - 1 - len(self.blend))
        if outputs != 1 or not numbers:
            raise InputError(f"{_NAMED_ONLY}, of which model.blend must leave at least one")
        if not all(isinstance(level, int) and level > 0 for level in self.blend):
            raise InputError(f"model.blend must list whole numbers above 0, not {blend}")
        self.terms = [
            *(f"{kind}_{i}" for kind in ("linear", "log", "zero") for i in numbers),
            *(f"excess_{i}" for i in numbers[:-1]),
            *(f"free_{i}" for i in numbers[1:]),
            "stay",
        ]
        weights = torch.zeros(2 ** len(self.blend), len(self.terms))
        for term, given in (initial or {}).items():
            if term not in self.terms:
                known = ", ".join(self.terms)
                raise InputError(f"model.initial has {term}, but the terms are {known}")
            if isinstance(given, list) and len(given) != len(weights):
                raise InputError(f"model.initial.{term} needs one weight, or {len(weights)}")
            weights[:, self.terms.index(term)] = torch.tensor(given)
        self.weights = nn.Parameter(weights)

    def forward(self, features: Tensor) -> Tensor:
        columns = features.movedim(-1, 0).contiguous()
        if on_host(columns) and columns.numel() and columns.min() < 0:
            raise InputError(f"{_NAMED_ONLY}, such as task.features=[breaks,makes,age]")
        count = len(columns) - 1 - len(self.blend)
        levels, situation, stays = columns[:count], columns[count:-1], columns[-1]
        is_zero = (levels == 0).to(levels.dtype)
        excess = (levels[:-1] - levels[1:] - 1).relu() / 2
        terms = [*levels / 4, *levels.log1p(), *is_zero, *excess, *is_zero[0] * levels[1:] / 4]
        by_set = []
        for weights in self.weights:
            # Summed in a fixed order, so that no bit depends on the number of threads.
            logits = -weights[-1]
            for weight, term in zip(weights[:-1], terms, strict=True):
                logits = logits + weight * term
            by_set.append(logits)
        for level, highest in zip(situation, self.blend, strict=True):
            pairs = zip(by_set[::2], by_set[1::2], strict=True)
            by_set = [low + (high - low) * (level / highest) for low, high in pairs]
        return (by_set[0] * (stays == 0))[..., None]
