"""Training a network that encodes: with each objective, on each path."""

from pathlib import Path

import pytest
import torch

import openlm as api
from openlm.beam import beam_trajectory
from openlm.core.batch import Context
from openlm.learn.preference import Preference
from openlm.networks.attention import Attention
from openlm.rollout import Trajectory, rollout
from openlm.runs.folder import read_curves
from openlm.tasks.cvrp.task import CVRP
from tests.helpers import assert_same_loss_and_gradient, python, read_json, same_weights, weights
from tests.routes.helpers import QUIET, TINY, batch_of, untrained

SIZE = {"length": 10, "count": 32}


@pytest.mark.parametrize(
    ("task", "objective", "settings"),
    [
        ("cvrp", "preference", {}),
        ("tsp", "reinforce", {"objective.tries": 8}),
        ("cvrp", "self_imitation", {"objective.tries": 16}),
        ("tsp", "self_imitation", {"objective.width": 8}),
        ("tsp", "ppo", {"objective.epochs": 1}),
        ("cvrp", "rerouting", {"objective.parts": 8, "objective.rounds": 4}),
    ],
)
def test_each_objective_learns_without_the_prior(task, objective, settings):
    settings = settings | QUIET | {"model.prior": False, "model.blocks": 1, "optimizer.lr": 0.002}
    options = {"objective": objective, "length": 10, "batch_size": 8, "settings": settings}
    before, after = (api.evaluate(api.train(task, steps=n, **options), **SIZE) for n in (0, 30))
    assert after["test/mean_cost"] < 0.9 * before["test/mean_cost"]


class Counting(Attention):
    name = "counting"

    def encode(self, nodes):
        self.encoded.append(len(nodes.points))
        return super().encode(nodes)

    def forward(self, features, encoding, state):
        self.decided.append((len(encoding.keys), *features.shape[:2]))
        return super().forward(features, encoding, state)


def counting():
    network = Counting(*CVRP().network_shape, blocks=1)
    network.encoded, network.decided = [], []
    return network


def test_an_instance_is_encoded_once_for_all_its_tries_and_steps():
    network = counting()
    Preference(tries=5)(Context(CVRP(), network), batch_of(CVRP(), 6, 3))
    *steps, scoring = network.decided
    assert network.encoded == [3]
    assert set(steps) == {(3, 3, 5)}
    assert scoring == (3, 3, 5 * len(steps))


def test_a_trajectory_is_scored_with_the_weights_of_the_moment():
    task, network = CVRP(), untrained(CVRP())
    batch = batch_of(task, 6, 3).repeat(task, 2)
    trajectory, twin = (Trajectory.sample(task, network, batch) for _ in range(2))
    twin.evaluate(network)
    with torch.no_grad():
        network.embed.weight *= 2
    losses = (x.log_probabilities(x.evaluate(network).logits).sum() for x in (trajectory, twin))
    assert_same_loss_and_gradient(network, *losses)


def test_an_objective_can_call_the_beam_on_the_live_network():
    task, network, batch = CVRP(starts=1), counting(), batch_of(CVRP(), 7, 4)
    context = Context(task, network)
    narrow, wide = (beam_trajectory(context, batch, width) for width in (1, 32))
    assert network.encoded == [4, 4]
    assert all(encodings == runs <= 4 for encodings, runs, _ in network.decided)
    assert (
        -narrow.scores <= task.verify(batch.instances, rollout(context, batch)).cost + 1e-5
    ).all()
    assert wide.scores.sum() > narrow.scores.sum()
    wide.log_probabilities(wide.evaluate(network).logits).sum().backward()
    assert network.embed.weight.grad.any()


def test_a_resumed_run_ends_with_the_same_weights(openlm):
    given = "train", "task=cvrp", *TINY, "optimizer.schedule=constant"
    openlm(*given, "trainer.max_steps=4", "hydra.run.dir=whole").ok()
    for steps in (2, 4):
        openlm(*given, f"trainer.max_steps={steps}", "hydra.run.dir=halves", "ckpt_path=auto").ok()
    assert same_weights("whole", "halves")
    assert Path("whole/rollout.png").exists()


@pytest.mark.cuda
@pytest.mark.parametrize(
    "settings",
    ["task=cvrp trainer.precision=bf16-mixed", "task=tsp objective=reinforce objective.tries=2"],
)
def test_a_step_stays_on_the_gpu_and_is_replayed(openlm, settings):
    given = *TINY, *settings.split(), "data.length=3"
    result = openlm("train", *given, "trainer.max_steps=6", "hydra.run.dir=outputs/run").ok()
    assert "The training step: replay" in result.err
    assert read_json("outputs/run/metrics.json")["test/solved_rate"] == 1
    last = [row for row in read_curves(Path("outputs/run/curves.csv")) if "train/loss" in row][-1]
    assert last["train/gradient_norm"] > 0
    for solver in ("beam", "nearest", "rerouting solver.time_limit=0.01"):
        openlm("evaluate", *given, *f"solver={solver}".split(), "data.test_size=1").ok()


def test_a_replayed_run_equals_a_plain_one(openlm):
    given = "train", "task=cvrp", *TINY, "trainer.max_steps=7", "data.length=3", "rollout=step"
    for mode in ("emulate", "off"):
        openlm(*given, f"cuda_paths={mode}", f"hydra.run.dir={mode}").ok()
    assert read_json("emulate/run.json")["paths"] == ["replay"]
    torch.testing.assert_close(weights("emulate"), weights("off"), atol=2e-3, rtol=0)


def test_a_schedule_follows_the_time_on_two_ranks_in_bf16(tmp_path):
    ranks = "trainer=ddp", "trainer.devices=2", "trainer.accelerator=cpu"
    timed = "trainer.max_steps=-1", "trainer.max_time=00:00:00:03", "trainer.log_every_n_steps=1"
    given = "task=cvrp", *TINY, *ranks, *timed, "trainer.precision=bf16-mixed", "hydra.run.dir=run"
    python(tmp_path, "-m", "openlm", "train", *given).ok()
    rates = [x["train/lr"] for x in read_curves(tmp_path / "run/curves.csv") if "train/lr" in x]
    assert rates[-1] < max(rates) <= 0.003 or rates == [0]  # one step may take all the time
    assert read_json(tmp_path / "run/metrics.json")["test/solved_rate"] == 1
