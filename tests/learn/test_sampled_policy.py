"""A policy gradient is that of the policy that was sampled, whatever layers the network has."""

import copy

import pytest
import torch
from torch import nn

import openlm as api
from openlm.core.batch import Context
from openlm.core.network import build_network
from openlm.evaluation.sets import GeneratedSet
from openlm.learn.ppo import PPO
from openlm.learn.reinforce import Reinforce
from openlm.tasks.openxor.task import OpenXOR

LAYERS = {
    "dropout": lambda: nn.Dropout(0.5),
    "batch normalisation": lambda: nn.BatchNorm1d(8),
    "a transformer": lambda: nn.TransformerEncoderLayer(8, 2, 8, batch_first=True),
    "a recurrent layer": lambda: nn.GRU(8, 8, 2, dropout=0.5, batch_first=True),
}


class Layered(api.Network):
    name = "layered"

    def __init__(self, features, outputs, layer="dropout", is_always_random=False):
        super().__init__()
        self.first, self.last = nn.Linear(features, 8), nn.Linear(8, outputs)
        self.layer, self.is_always_random = LAYERS[layer](), is_always_random

    def forward(self, features):
        x = self.first(features).reshape(-1, 8)
        x = self.layer(x if isinstance(self.layer, nn.BatchNorm1d) else x[:, None])
        x = nn.functional.dropout(x[0] if isinstance(x, tuple) else x, 0.5, self.is_always_random)
        return self.last(x).view(*features.shape[:-1], -1)


def gradient(objective, network, rollout):
    task = OpenXOR()
    torch.manual_seed(0)
    objective.setup(task, network)
    batch = GeneratedSet(task, 0, "train", 12, 0.2, 4).batch(range(4))
    loss = objective(Context(task, network, True, rollout), batch)["loss"]
    return torch.autograd.grad(loss, list(network.parameters()))


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize(
    ("objective", "rollout"), [(Reinforce(4), "step"), (Reinforce(4), "auto"), (PPO(), "step")]
)
def test_training_mode_changes_no_gradient(objective, rollout, layer):
    network = build_network(Layered, OpenXOR().network_shape, {"layer": layer})
    expected = gradient(objective, copy.deepcopy(network).eval(), rollout)
    torch.testing.assert_close(gradient(objective, network, rollout), expected)
    assert any(part.any() for part in expected)
    assert all(part.training for part in network.modules())


@pytest.mark.parametrize("rollout", ["step", "auto"])
def test_a_network_that_is_random_even_in_evaluation_is_refused(rollout):
    network = build_network(Layered, OpenXOR().network_shape, {"is_always_random": True})
    with pytest.raises(api.InputError, match="draws random numbers"):
        gradient(Reinforce(4), network, rollout)
