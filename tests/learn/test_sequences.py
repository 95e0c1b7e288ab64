"""The transformer on OpenXOR."""

from dataclasses import replace

import pytest
import torch

import openlm as api
from openlm.core.network import build_network
from openlm.networks.transformer import Transformer
from openlm.tasks.openxor.exact import solve_exactly
from openlm.tasks.openxor.task import OpenXOR
from tests.helpers import (
    EDGES,
    QUICK,
    assert_same_loss_and_gradient,
    batch_of,
    noise_for,
    read_json,
    write_lines,
)

RAW = OpenXOR(raw=True)
SMALL = {"hidden_dim": 16, "blocks": 1, "decoder_blocks": 2}


class StepByStep(Transformer):
    name = "step_by_step"

    def forward(self, features, encoding, memory=None):
        self.steps += 1
        return super().forward(features, encoding, memory)


def test_it_passes_the_check_with_padded_files(tmp_path):
    network = build_network(Transformer, RAW.network_shape, SMALL)
    api.check_task(RAW, 7, 0.3, network=network, path=write_lines(tmp_path / "a.jsonl", *EDGES))


def test_teacher_forcing_at_once_is_the_loss_of_writing_one_by_one():
    network = build_network(Transformer, RAW.network_shape, SMALL)
    term = RAW.demonstrate(batch_of(*EDGES))
    at_once = term.loss(network)
    network.__class__, network.steps = StepByStep, 0
    assert_same_loss_and_gradient(network, at_once, term.loss(network))
    assert network.steps == 4


def test_it_sees_the_teachers_states_and_never_the_accumulator():
    instances = RAW.generate(noise_for(4), 12, 0.3)
    taught, ops = RAW.demonstrate(instances).features, solve_exactly(instances).ops
    state = RAW.start(instances, noise_for(4))
    for step in range(12):
        flipped = replace(state, accumulator=1 - state.accumulator)
        assert torch.equal(RAW.observe(instances, flipped).features, taught[:, step])
        state = RAW.apply(instances, state, ops[:, step].long())
    assert RAW.verify(instances, RAW.answers(instances, state)).solved.all()


def test_the_model_alone_selects_its_recipe_and_learns_short_instances(openlm):
    short = "data.length=6", "data.density=0", "data.test_length=6", "data.test_density=0"
    recipe = "model.hidden_dim=32", "data.batch_size=32", "trainer.max_steps=150"
    given = *QUICK, *short, *recipe, "trainer.val_check_interval=150", "hydra.run.dir=outputs/run"
    assert "experiment=openxor_encoder" in openlm("train", "model=transformer", *given).ok().err
    assert read_json("outputs/run/metrics.json")["test/exact_accuracy"] == 1
    policy = api.load_policy("latest")
    instances = api.generate(6, density=0, count=20)
    assert api.verify(instances, api.solve(instances, policy)).all()
    openlm("certify", "latest").refused("cannot be decided")
    with pytest.raises(api.InputError, match="use solver=policy"):
        api.evaluate(policy, solver="hybrid", length=64, count=8)
