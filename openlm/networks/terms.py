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

    The last input marks the choice to stay, whose logit is the weight `stay`.
    """

    name = "terms"

    def __init__(
        self,
        features: int,
        outputs: int,
        initial: Annotated[
            dict[str, float] | None,
            Setting("The first weights by term, such as {log_0: -2}. The others start at 0."),
        ] = None,
    ) -> None:
        super().__init__()
        if outputs != 1 or features < 2:
            raise InputError(_NAMED_ONLY)
        numbers = range(features - 1)
        self.terms = [
            *(f"{kind}_{i}" for kind in ("linear", "log", "zero") for i in numbers),
            *(f"excess_{i}" for i in numbers[:-1]),
            *(f"free_{i}" for i in numbers[1:]),
            "stay",
        ]
        initial = initial or {}
        for term in initial.keys() - self.terms:
            raise InputError(f"model.initial has {term}, but the terms are {', '.join(self.terms)}")
        weights = [float(initial.get(term, 0)) for term in self.terms]
        self.weights = nn.Parameter(torch.tensor(weights, dtype=torch.float32))

    def forward(self, features: Tensor) -> Tensor:
        columns = features.movedim(-1, 0).contiguous()
        levels = columns[:-1]
        if on_host(levels) and (levels < 0).any():
            raise InputError(f"{_NAMED_ONLY}, such as task.features=[breaks,makes,age]")
        is_zero = (levels == 0).to(levels.dtype)
        excess = (levels[:-1] - levels[1:] - 1).relu() / 2
        terms = [*levels / 4, *levels.log1p(), *is_zero, *excess, *is_zero[0] * levels[1:] / 4]
        # Summed in a fixed order, so that no bit depends on the number of threads.
        logits = torch.zeros_like(columns[0])
        for weight, term in zip(self.weights[:-1], terms, strict=True):
            logits = logits + weight * term
        return torch.where(columns[-1] > 0, self.weights[-1], logits)[..., None]
