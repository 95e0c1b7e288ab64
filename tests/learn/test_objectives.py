"""The objectives, and networks and starting points of a user's own."""

import copy
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
import torch
from lightning import Trainer
from torch import nn

import openlm as api
from data_modules import InstanceDataModule
from openlm.core.batch import Context
from openlm.core.network import build_network
from openlm.cuda import paths
from openlm.evaluation.sets import GeneratedSet
from openlm.learn.es import Evolution
from openlm.learn.imitation import Imitation
from openlm.learn.ppo import PPO, generalised_advantages
from openlm.learn.reinforce import Reinforce
from openlm.networks.message_passing import MessagePassing
from openlm.networks.mlp import MLP
from openlm.rollout import Trajectory
from openlm.runs.folder import RunFolder
from openlm.tasks.coloring.task import Coloring
from openlm.tasks.maxcut.task import MaxCut
from openlm.tasks.mix.task import Mix
from openlm.tasks.openxor.task import OpenXOR
from openlm.tasks.sat.task import SAT
from openlm.tasks.shortest_path.task import ShortestPath
from tests.helpers import QUICK, ROOT, SMALL_TEST, lively_network, read_json, same_weights

TASKS = {
    "openxor": (OpenXOR(), 60, 0.1),
    "without a table": (OpenXOR(see_position=True), 30, 0.1),
    "words": (OpenXOR(word_bits=2), 30, 0.1),
    "sat": (SAT(train_flips=25), 12, 4),
    "coloring": (Coloring(train_flips=25, train_variety=0), 12, 3),
    "maxcut": (MaxCut(train_flips=25), 10, 3),
    "mix": (Mix(train_flips=25, parts={"sat": {}, "coloring": {"train_variety": 0}}), 12, 3),
    "shortest_path": (ShortestPath(), 9, 3),
}
OBJECTIVES = {
    "imitation": Imitation(),
    "reinforce": Reinforce(4),
    "ppo": PPO(),
    "es": Evolution(2, 0.5),
}
PAIRS = [
    (task, objective)
    for task in TASKS
    for objective in OBJECTIVES
    if objective == "es"
    or task in ("openxor", "without a table", "words")
    or (task == "shortest_path") == (objective == "imitation")
]


@pytest.mark.parametrize(("name", "objective"), PAIRS)
def test_every_path_gives_the_same_gradient(name, objective):
    task, length, density = TASKS[name]
    graphs = name == "shortest_path"
    network = build_network(MessagePassing, (1, 1), {}) if graphs else lively_network(task, depth=1)
    gradients = []
    for rollout, mode in (("step", "off"), ("auto", "off"), ("auto", "emulate")):
        module = api.OpenLM(task, copy.copy(OBJECTIVES[objective]), network, rollout=rollout)
        with paths.using(mode):
            batch = GeneratedSet(task.for_training(), 0, "train", length, density, 4).batch(
                range(4)
            )
            loss = module.training_step(batch)["loss"]
        parts = torch.autograd.grad(loss, list(network.parameters()), materialize_grads=True)
        gradients.append(torch.cat([part.flatten() for part in parts]))
    assert gradients[0].norm() > 0
    for other in gradients[1:]:
        assert (other - gradients[0]).norm() < 1e-3 * gradients[0].norm()


def test_generalised_advantages_follow_their_definition():
    index = torch.tensor([[0], [0], [0], [1], [-1]])
    trajectory = Trajectory([], index, index, torch.tensor([[4.0, 8.0]]), torch.zeros(1))
    values = torch.tensor([[1.0], [2.0], [3.0], [5.0], [9.0]])
    errors = [0.9 * 2 - 1, 0.9 * 3 - 2, 4 - 3]
    expected = [sum(x * 0.45**n for n, x in enumerate(errors[first:])) for first in range(3)]
    found = generalised_advantages(trajectory, values, 0.9, 0.5)[:, 0]
    assert found.tolist() == pytest.approx([*expected, 8 - 5, 0])


def test_ppo_reaches_100_percent_on_openxor():
    policy = api.train("openxor", objective="ppo", length=32, density=0.25, steps=200, lr=0.003)
    assert api.evaluate(policy, count=100)["test/exact_accuracy"] == 1


def test_evolution_improves_a_search():
    before, after = (
        api.evaluate(policy, length=100, count=4)["test/mean_cut"]
        for steps in (0, 40)
        for policy in [
            api.train("maxcut", network="mlp_8", steps=steps, settings={"data.curriculum": [40]})
        ]
    )
    assert after > 1.02 * before


def test_a_parameter_that_would_never_train_is_refused():
    stray = nn.Parameter(torch.ones(()))

    class Leaky(api.Objective):
        def __call__(self, context, batch):
            return {"loss": Imitation()(context, batch)["loss"] * stray}

    with pytest.raises(api.InputError, match="never be trained"):
        api.train("openxor", objective=Leaky(), steps=1)


class Wide(api.Network):
    name = "wide"

    def __init__(self, features, outputs, width=64):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(features, width), nn.ReLU(), nn.Dropout(0.01), nn.Linear(width, outputs)
        )

    def forward(self, features):
        return self.layers(features)


@pytest.fixture
def wide(tmp_path):
    (tmp_path / "conf/model").mkdir(parents=True)
    (tmp_path / "conf/model/wide.yaml").write_text(f"_target_: {__name__}.Wide\nwidth: 32\n")
    return ["--config-dir=conf", "model=wide"]


def test_a_users_network_trains_resumes_evaluates_and_is_certified(openlm, wide):
    own = [
        *wide,
        *QUICK,
        "data.batch_size=64",
        "optimizer.lr=0.02",
        "trainer.val_check_interval=99",
    ]
    result = openlm("train", *own, "trainer.max_steps=150", "hydra.run.dir=whole").ok()
    assert "table and scan" in result.err
    for steps in (70, 150):
        openlm(
            "train", *own, f"trainer.max_steps={steps}", "hydra.run.dir=outputs/a", "ckpt_path=auto"
        ).ok()
    assert same_weights("whole", "outputs/a")
    openlm("evaluate", *SMALL_TEST, "logger=csv", "hydra.run.dir=e").ok()
    assert read_json("e/metrics.json")["test/exact_accuracy"] == 1
    assert "Proved" in openlm("certify", "latest", "--import", __name__).ok().out
    assert api.load_policy("latest").network.settings == {"width": 32}


class Deep(Wide):
    name = "deep"

    def __init__(self, features, outputs, width=64, depth=3):
        super().__init__(features, outputs, width)


def test_the_depth_of_a_task_reaches_only_a_network_that_has_one(openlm, wide):
    small = ["data.length=8", "data.test_length=8", "data.test_size=2", "task.max_flips=9"]
    sat = [*wide, "task=sat", *small, "task.train_flips=9", "logger=csv", "ckpt_path=auto"]
    for steps in (1, 2):
        result = openlm("train", *sat, f"trainer.max_steps={steps}", "hydra.run.dir=wide").ok()
    assert "Resuming from step 1" in result.err
    assert "depth" not in RunFolder(Path("wide")).config()["model"]
    deep = [f"model._target_={__name__}.Deep", "trainer.max_steps=1", "hydra.run.dir=deep"]
    openlm("train", *sat, *deep).ok()
    assert RunFolder(Path("deep")).config()["model"]["depth"] == 1


def test_a_kernel_never_skips_a_users_forward(openlm, wide, caplog):
    small = ["data.length=8", "data.test_length=8", "data.test_size=2", "task.max_flips=9"]
    brief = ["trainer.max_steps=1", "task.train_flips=9", "logger=csv"]
    assert "would not run" in openlm("train", *wide, "task=sat", *small, *brief).ok().err

    class Contrary(MLP):
        name = "contrary"

        def forward(self, features):
            return -super().forward(features)

    bundled = api.load_policy(ROOT / "openlm/bundled/sat_structured.ckpt")
    network = Contrary(*bundled.task.network_shape, **bundled.network.settings)
    network.load_state_dict(bundled.network.state_dict())
    rates = [
        api.evaluate(policy, length=20, count=4, settings={"task.max_flips": 100})[
            "test/solved_rate"
        ]
        for policy in (bundled, replace(bundled, network=network))
    ]
    assert rates[0] > 0.5 > rates[1]


def test_ppo_uses_a_networks_own_value_head():
    class Valued(Wide):
        name = "valued"

        def __init__(self, features, outputs):
            super().__init__(features, outputs + 1)

        def forward(self, features):
            both = self.layers(features)
            return api.Output(both[..., :-1], value=both[..., -1])

    task = OpenXOR()
    module = api.OpenLM(task, PPO(), Valued(*task.network_shape))
    batch = GeneratedSet(task, 0, "train", 20, 0.2, 4).batch(range(4))
    module.training_step(batch)["loss"].backward()
    assert module.policy.layers[-1].weight.grad[-1].any()
    assert not any(weight.grad.any() for weight in module.objective.critic.parameters())


@pytest.mark.parametrize("source", ["bundled", ROOT / "tests/stored/format_1/bundled_sat.ckpt"])
def test_init_from_starts_from_those_weights_across_tasks(source):
    start = api.load_policy(source, task="coloring")
    tuned = api.train("coloring", init_from=source, steps=0)
    features = torch.rand(5, tuned.task.network_shape[0]).round()
    expected = start.network(features[:, : start.task.network_shape[0]])
    torch.testing.assert_close(tuned.network(features), expected)
    with pytest.raises(api.InputError, match="not task=openxor"):
        api.train("openxor", init_from=start)


def test_a_curriculum_gives_each_length_an_equal_share():
    widths = []

    @dataclass
    class Watching(api.Objective):
        def __call__(self, context: Context, batch):
            widths.append(batch.instances.width)
            return Imitation()(context, batch)

    api.train("openxor", objective=Watching(), steps=6, settings={"data.curriculum": [5, 9, 7]})
    assert widths == [5, 5, 9, 9, 7, 7]


def test_a_module_loads_from_its_ckpt_and_tests_under_a_plain_trainer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    policy = api.train("openxor", steps=1)
    assert not list(Path().iterdir())
    module = api.OpenLM.load_from_checkpoint(
        ROOT / "tests/stored/format_1/openxor/checkpoints/last.ckpt"
    )
    assert isinstance(module.objective, Imitation)
    data = InstanceDataModule(policy.task, test_size=8)
    (figures,) = Trainer(logger=False, accelerator="cpu").test(
        module, datamodule=data, verbose=False
    )
    assert (figures["test/instances"], figures["test/exact_accuracy"]) == (8, 1)


def test_the_api_gives_the_figures_of_the_commands(openlm):
    openlm("evaluate", *SMALL_TEST, "solver=random", "logger=csv", "hydra.run.dir=e").ok()
    figures = api.evaluate("openxor", solver="random", length=64, density=0.1, count=16)
    ignored = {"test/seconds_per_instance": 0}
    assert figures | ignored == read_json("e/metrics.json") | ignored
    instances = api.generate(30, 0.1, 9)
    assert torch.equal(api.solve(instances[2:5]), api.solve(instances)[2:5])
    assert api.evaluate(api.load_policy(), instances[[0, 8]])["test/instances"] == 2


def test_a_setting_of_none_replaces_the_presets_value(monkeypatch):
    lengths, generate = [], Coloring.generate

    def noting(task, noise, length, density):
        lengths.append(length)
        return generate(task, noise, length, density)

    monkeypatch.setattr(Coloring, "generate", noting)
    api.train("coloring", length=12, steps=2, settings={"data.curriculum": None})
    assert lengths == [12, 12]
