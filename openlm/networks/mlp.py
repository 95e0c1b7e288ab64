"""The operator policy of the paper's section 6.1: a state embedding, then an MLP."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from openlm.core.errors import check_int
from openlm.core.noise import digest

_HAS_ONEDNN = hasattr(torch.ops.mkldnn, "_linear_pointwise")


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
        layer = partial(nn.Linear, dtype=torch.float32)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(digest(seed, "weights"))
            self.embedding = layer(features, architecture.embedding_dim)
            self.layers = nn.ModuleList(
                layer(*pair) for pair in zip(widths, [*widths[1:], outputs], strict=True)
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
        return _run(self.affine_maps(), features)


def frozen(policy: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """For many calls while the weights stay as they are: a network is folded only once."""
    return partial(_run, policy.affine_maps()) if type(policy) is PolicyNetwork else policy


def _run(maps: list[tuple[Tensor, Tensor]], features: Tensor) -> Tensor:
    *hidden, last = maps
    x = features if features.dim() == 2 else features.reshape(-1, features.shape[-1])
    fused = _suits_onednn(x)
    for weight, bias in hidden:
        if fused:
            x = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "relu", [], "")
        else:
            x = linear(x, weight, bias).relu_()
    logits = linear(x, *last).float()
    return logits if features.dim() == 2 else logits.view(*features.shape[:-1], len(last[1]))


def _suits_onednn(x: Tensor) -> bool:
    """Its fused layer, which torch.compile also uses, has no gradient and is slow to start."""
    plain = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return _HAS_ONEDNN and plain and len(x) >= 256 and not torch.is_grad_enabled()
