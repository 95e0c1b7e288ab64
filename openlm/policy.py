"""The operator policy of the paper's section 6.1: a state embedding, then an MLP."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from openlm.errors import check_int
from openlm.noise import digest


@dataclass(frozen=True)
class Architecture:
    """The `model` config group."""

    hidden_dim: int = 128
    depth: int = 2  # hidden layers
    embedding_dim: int = 64

    def __post_init__(self) -> None:
        check_int("model.hidden_dim", self.hidden_dim, 1, 16_384)
        check_int("model.depth", self.depth, 1, 64)
        check_int("model.embedding_dim", self.embedding_dim, 1, 16_384)


class PolicyNetwork(nn.Module):
    """Maps float [..., features] to logits [..., outputs]. The weights start from `seed` alone."""

    def __init__(
        self, features: int, outputs: int, architecture: Architecture, seed: int = 0
    ) -> None:
        super().__init__()
        self.architecture = architecture
        widths = [architecture.embedding_dim, *[architecture.hidden_dim] * architecture.depth]
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(digest(seed, "weights"))
            self.embedding = nn.Linear(features, architecture.embedding_dim)
            self.layers = nn.ModuleList(
                nn.Linear(*pair) for pair in zip(widths, [*widths[1:], outputs], strict=True)
            )

    def affine_maps(self) -> list[tuple[Tensor, Tensor]]:
        """The network as (weight, bias) pairs, with a ReLU between each and the next.

        The embedding is linear, so it is multiplied into the first layer: one small product here
        saves a large one for every state.
        """
        first, *rest = (layer for layer in self.layers if isinstance(layer, nn.Linear))
        folded = first.weight @ self.embedding.weight, first(self.embedding.bias)
        return [folded, *((layer.weight, layer.bias) for layer in rest)]

    def forward(self, features: Tensor) -> Tensor:
        *hidden, last = self.affine_maps()
        x = features.flatten(0, -2)
        for weight, bias in hidden:
            x = linear(x, weight, bias).relu_()
        return linear(x, *last).float().unflatten(0, features.shape[:-1])
