"""Many networks of one kind, whose weights are the rows of one tensor."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import overload

import torch
from torch import Tensor, nn
from torch.nn.utils import vector_to_parameters

from openlm.core.network import Output, Policy


def trained_weights(network: nn.Module) -> dict[str, Tensor]:
    return {name: weight for name, weight in network.named_parameters() if weight.requires_grad}


@dataclass(frozen=True)
class Population(Sequence[Policy]):
    """`logits` runs all members in one call. A member becomes a network only if it is indexed."""

    template: nn.Module  # in evaluation mode; its trained weights are never read
    weights: Tensor  # [members, trained weights]
    adapt: Callable[[Policy], Policy] = lambda network: network  # applied to an indexed member

    @classmethod
    def like(cls, network: nn.Module, weights: Tensor) -> "Population":
        return cls(copy.deepcopy(network).eval(), weights)

    def __len__(self) -> int:
        return len(self.weights)

    @overload
    def __getitem__(self, at: int) -> Policy: ...

    @overload
    def __getitem__(self, at: slice) -> "Population": ...

    def __getitem__(self, at: int | slice) -> "Policy | Population":
        if isinstance(at, slice):
            return replace(self, weights=self.weights[at])
        weights = self.weights[at]
        network = copy.deepcopy(self.template)
        vector_to_parameters(weights, trained_weights(network).values())
        return self.adapt(network)

    def cpu(self) -> "Population":
        return replace(
            self, template=copy.deepcopy(self.template).cpu(), weights=self.weights.cpu()
        )

    def logits(self, features: Tensor) -> Tensor:
        """[members, ...]: what each member's `forward` makes of the same features.

        It raises a RuntimeError if that `forward` does something that `torch.vmap` cannot.
        """
        shapes = {name: weight.shape for name, weight in trained_weights(self.template).items()}
        columns = self.weights.split([shape.numel() for shape in shapes.values()], 1)
        stacked = {
            name: own.reshape(len(self), *shape)
            for (name, shape), own in zip(shapes.items(), columns, strict=True)
        }

        def of_member(weights: dict[str, Tensor]) -> Tensor:
            output = torch.func.functional_call(self.template, weights, (features,))
            return output.logits if isinstance(output, Output) else output

        return torch.vmap(of_member)(stacked)
