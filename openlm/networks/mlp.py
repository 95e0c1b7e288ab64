"""The operator policy of the paper's section 6.1: a state embedding, then an MLP."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from openlm.core.network import Network, Policy
from openlm.core.settings import Setting, check_values


class MLP(Network):
    """A linear embedding of the features, and then layers with a ReLU between them."""

    name = "mlp"

    def __init__(
        self,
        features: int,
        outputs: int,
        hidden_dim: Annotated[
            int, Setting("The width of a hidden layer.", low=1, high=16_384)
        ] = 128,
        depth: Annotated[int, Setting("The number of hidden layers.", low=1, high=64)] = 2,
        embedding_dim: Annotated[
            int | None,
            Setting(
                "The width of the linear embedding before them. null is none.", low=1, high=16_384
            ),
        ] = 64,
    ) -> None:
        super().__init__()
        check_values(MLP, locals(), "model")
        widths = [embedding_dim or features, *[hidden_dim] * depth]
        layer = partial(nn.Linear, dtype=torch.float32)
        self.embedding = None if embedding_dim is None else layer(features, embedding_dim)
        self.layers = nn.ModuleList(
            layer(*pair) for pair in zip(widths, [*widths[1:], outputs], strict=True)
        )

    def affine_maps(self) -> list[tuple[Tensor, Tensor]]:
        """The network as (weight, bias) pairs, with a ReLU between each and the next.

        The embedding is linear, so it is multiplied into the first layer: one small product here
        saves a large one for every state.
        """
        layers = [layer for layer in self.layers if isinstance(layer, nn.Linear)]
        maps: list[tuple[Tensor, Tensor]] = [(layer.weight, layer.bias) for layer in layers]
        if self.embedding is not None:
            maps[0] = layers[0].weight @ self.embedding.weight, layers[0](self.embedding.bias)
        return maps

    def forward(self, features: Tensor) -> Tensor:
        return _run(self.affine_maps(), features)


def is_plain_mlp(policy: Policy) -> bool:
    """Whether `affine_maps` is all that the policy computes, so that a kernel may do it instead."""
    return (
        isinstance(policy, MLP)
        and getattr(policy.forward, "__func__", None) is MLP.forward
        and type(policy).__call__ is nn.Module.__call__
        and not (policy._forward_hooks or policy._forward_pre_hooks)
    )


@dataclass(frozen=True)
class FoldedMLP:
    """An MLP's `affine_maps`, as a function from features to logits."""

    maps: list[tuple[Tensor, Tensor]]

    def __call__(self, features: Tensor) -> Tensor:
        return _run(self.maps, features)


def frozen(policy: Policy) -> Policy:
    """For many calls while the weights stay as they are: an MLP is folded only once."""
    if isinstance(policy, MLP) and is_plain_mlp(policy):
        return FoldedMLP(policy.affine_maps())
    return policy


def _run(maps: list[tuple[Tensor, Tensor]], features: Tensor) -> Tensor:
    *hidden, last = maps
    x = features if features.dim() == 2 else features.reshape(-1, features.shape[-1])
    # oneDNN's fused layer has no gradient, and is slow to start.
    plain = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    suits = plain and len(x) >= 256 and not torch.is_grad_enabled()
    layer = _fused_layer() if suits and not torch.compiler.is_compiling() else _plain_layer
    for weight, bias in hidden:
        x = layer(x, weight, bias)
    logits = linear(x, *last).float()
    return logits if features.dim() == 2 else logits.view(*features.shape[:-1], len(last[1]))


def _plain_layer(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return linear(x, weight, bias).relu_()


@cache
def _fused_layer() -> Callable[[Tensor, Tensor, Tensor], Tensor]:
    """The operator is private to torch, so it is used only where it gives the plain result."""

    def fused(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "relu", [], "")

    x = torch.arange(-2, 2, dtype=torch.float32).view(2, 2)
    try:
        return fused if torch.equal(fused(x, x, x[0]), _plain_layer(x, x, x[0])) else _plain_layer
    except (AttributeError, RuntimeError, TypeError):
        return _plain_layer
