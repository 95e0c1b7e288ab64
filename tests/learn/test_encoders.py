"""A user's own encoder and views."""

from dataclasses import dataclass

import pytest
import torch
from orienteering import Orienteering, Scout

import openlm as api


@dataclass(frozen=True)
class Mirrored(Orienteering):
    name = "mirrored"
    views = 2

    def both(self, instances):
        nodes = super().describe(instances)
        return [nodes, nodes[..., [1, 0, 2, 3]]]

    def describe(self, instances):
        return torch.stack(self.both(instances), 1).flatten(0, 1)


@dataclass(frozen=True)
class ViewByView(Mirrored):
    name = "view_by_view"

    def describe(self, instances):
        return torch.cat(self.both(instances))


class SeesLaterSteps(Scout):
    name = "sees_later_steps"

    def forward(self, features, encoding, state):
        return super().forward(features.flip(1), encoding, state)


class MixesInstances(Scout):
    name = "mixes_instances"

    def encode(self, nodes):
        return super().encode(nodes - nodes.mean(0))


@pytest.mark.parametrize(
    ("task", "network", "rule"),
    [
        (Mirrored(), SeesLaterSteps, "each state by itself"),
        (Mirrored(), MixesInstances, "each instance by itself"),
        (ViewByView(), Scout, "views in adjacent rows"),
    ],
)
def test_the_check_names_what_an_encoder_must_not_do(task, network, rule):
    with pytest.raises(AssertionError, match=rule):
        api.check_task(task, 5, network=network)


def train(objective, **settings):
    settings = {f"objective.{key}": value for key, value in settings.items()}
    size = {"length": 5, "steps": 1, "batch_size": 2}
    return api.train(Mirrored(), network=Scout, objective=objective, settings=settings, **size)


def test_each_view_learns_from_a_beam_of_its_own():
    api.check_task(Mirrored(), 5, network=Scout)
    narrow, wide = (train("self_imitation", width=width).network for width in (1, 8))
    assert not torch.equal(narrow.query.weight, wide.query.weight)


def test_tries_that_the_views_cannot_share_are_refused_in_the_users_numbers():
    with pytest.raises(api.InputError, match="2 views of an instance cannot share its 3 tries"):
        train("reinforce", tries=3)
