"""From networks to the weights that the kernels read."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from openlm.core.network import Policy, run
from openlm.kernels.named_features import FeatureSet
from openlm.kernels.nogoods.layout import BLOCK
from openlm.kernels.weights import KernelWeights
from openlm.networks.choosing import Choosing
from openlm.networks.mlp import MLP
from openlm.rollout.loop import Logits
from openlm.rollout.population import Population
from openlm.search import policy_table
from openlm.search.real_features import LOGS


class Tabulating(ABC):
    """A task whose kernel reads its network as `KernelWeights`."""

    @abstractmethod
    def kernel_weights(self, network: Policy, device: torch.device) -> KernelWeights:
        """The `network`, which is on `device`, as the kernel reads it."""


@torch.no_grad()
def for_nogoods(
    features: int | FeatureSet, policies: Sequence[Policy], device: torch.device
) -> KernelWeights:
    """Unless the features are named ones, each of `policies` is a plain MLP."""
    if isinstance(features, FeatureSet):
        tables = policy_table.fill(features, policies, device)
        hidden = torch.zeros(len(policies), 0, 1, 1, dtype=torch.float32)
    else:
        if isinstance(policies, Population):
            policies = policies.cpu()  # in one copy, and not one for each layer of each member
        packed = (_packed(cast(MLP, policy)) for policy in policies)
        tables, hidden = map(torch.stack, zip(*packed, strict=True))
    return KernelWeights(tables.numpy(), hidden.numpy(), LOGS.numpy(), np.zeros(0))


@torch.no_grad()
def for_programs(
    features: FeatureSet, policies: Sequence[Policy], device: torch.device
) -> KernelWeights:
    tables = policy_table.fill(features, policies, device, torch.float64).numpy()
    controls = np.array([control_outputs(features, policy, device) for policy in policies])
    first = policies[0].policy if isinstance(policies[0], Logits) else policies[0]
    chooser = first.chooser.cpu().numpy() if isinstance(first, Choosing) else np.zeros(0)
    return KernelWeights(tables, chooser, np.zeros(0), controls)


def control_outputs(features: FeatureSet, policy: Policy, device: torch.device) -> list[float]:
    """The network's other outputs, at the one input that stands for no move."""
    no_move = torch.tensor([[features.combinations]], device=device)
    return list(
        run(policy, policy_table.inputs_at(features, no_move)).logits.flatten()[1:].tolist()
    )


def _packed(network: MLP) -> tuple[Tensor, Tensor]:
    with torch.autocast(network.layers[0].weight.device.type, enabled=False):  # type: ignore[arg-type]
        *layers, (outputs, _) = (
            (weight.cpu(), bias.cpu()) for weight, bias in network.affine_maps()
        )
    spare = -outputs.shape[1] % BLOCK
    first = pad(torch.cat([layers[0][0].T, layers[0][1][None], outputs]), (0, spare))
    hidden = first.new_zeros(len(layers) - 1, first.shape[1] + 1, first.shape[1])
    for matrix, (weight, bias) in zip(hidden, layers[1:], strict=True):
        matrix[: len(bias), : len(bias)] = weight.T
        matrix[-1, : len(bias)] = bias
    return first.unflatten(1, (-1, BLOCK)).transpose(0, 1).flatten(), hidden
