"""A residual network with a value head, for states that a small MLP cannot judge."""

from typing import Annotated

from torch import Tensor, nn

from openlm.core.network import Network, Output
from openlm.core.settings import Setting, check_values


class Residual(Network):
    """One wide layer, and then residual blocks of two layers each."""

    name = "residual"

    def __init__(
        self,
        features: int,
        outputs: int,
        first_dim: Annotated[
            int, Setting("The width of the first layer.", low=1, high=16_384)
        ] = 512,
        hidden_dim: Annotated[int, Setting("The width of the blocks.", low=1, high=16_384)] = 128,
        blocks: Annotated[int, Setting("The number of residual blocks.", low=0, high=64)] = 2,
        value_scale: Annotated[
            float, Setting("The typical size of a value, which the head is multiplied by.", low=0)
        ] = 10.0,
    ) -> None:
        super().__init__()
        check_values(Residual, locals(), "model")
        self.value_scale = value_scale
        self.entry = _two_layers(features, first_dim, hidden_dim)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(hidden_dim), _two_layers(hidden_dim, hidden_dim, hidden_dim))
            for _ in range(blocks)
        )
        self.exit = nn.Sequential(nn.LayerNorm(hidden_dim), nn.ReLU(inplace=True))
        self.policy_head = nn.Linear(hidden_dim, outputs)
        self.value_head = nn.Linear(hidden_dim, 1)

    def forward(self, features: Tensor) -> Output:
        hidden = self.entry(features)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        hidden = self.exit(hidden)
        value = self.value_scale * self.value_head(hidden)[..., 0].float()
        return Output(self.policy_head(hidden), value=value)


def _two_layers(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.ReLU(inplace=True), nn.Linear(hidden, outputs)
    )
