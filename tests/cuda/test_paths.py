"""Replay and kernels, through their stand-ins and on a GPU. Each check is shown to fail, too."""

import builtins
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
from memory import Recall, Recurrent
from sorting import Sorting

import openlm as api
from openlm.core.batch import Context
from openlm.core.trees import tensors
from openlm.cuda import graph, paths, tracing
from openlm.cuda.launch import CudaKernel, compile_for
from openlm.evaluation.sets import GeneratedSet
from openlm.networks import mlp
from openlm.rollout import Trajectory, replay, rollout
from openlm.tasks.openxor import scan
from openlm.tasks.openxor.task import OpenXOR
from openlm.tasks.sat.task import SAT
from tests.helpers import QUICK, ROOT, lively_network, read_json, weights

ON_CUDA = pytest.param("auto", "cuda", marks=pytest.mark.cuda)
everywhere = pytest.mark.parametrize(("mode", "device"), [("emulate", "cpu"), ON_CUDA])


@pytest.fixture(autouse=True)
def fresh_verdicts(monkeypatch):
    monkeypatch.setattr(paths, "_verdicts", {})
    monkeypatch.setattr(replay, "_checked", {})


@pytest.mark.skipif(sys.platform != "linux", reason="the dev extra has NVRTC on Linux")
@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
def test_every_kernel_compiles(architecture):
    kernels = [CudaKernel(path) for path in (ROOT / "openlm").rglob("*.cu")]
    assert {kernel.name for kernel in kernels} == {
        "program_search",
        "search",
        "xor_rollout",
        "xor_verify",
    }
    for kernel in kernels:
        assert compile_for(kernel.source, kernel.name, architecture).startswith(b"\x7fELF")
    with pytest.raises(RuntimeError, match="undefined"):
        compile_for("__global__ void broken() { nothing(); }", "broken", architecture)


def answers(task, mode, device="cpu", network=None, sample=True, length=60, compile=False):
    """The tensors of a rollout's answers, and the fast paths that ran."""
    network = (network or lively_network(task, depth=1)).to(device)
    with paths.using(mode, compile) as used:
        batch = GeneratedSet(task, 0, "test", length, 1, 5).batch(range(5), torch.device(device))
        return tensors(rollout(Context(task, network, sample), batch)), used.ran


def assert_takes(path, task, mode, device, **options):
    (fast, ran), (plain, none) = (answers(task, one, device, **options) for one in (mode, "off"))
    assert (ran, none) == ({path} - {None}, set())
    torch.testing.assert_close(fast, plain, rtol=0, atol=0)


@everywhere
@pytest.mark.parametrize("sample", [False, True])
def test_each_task_takes_its_fast_path_to_the_plain_answers(mode, device, sample):
    assert_takes("kernel", OpenXOR(), mode, device, sample=sample, length=2100)
    assert_takes("replay", OpenXOR(word_bits=3), mode, device, sample=sample, length=61)
    assert_takes("replay", Sorting(), mode, device, sample=sample, length=11)
    assert_takes("replay", Recall(), mode, device, sample=sample, network=Recurrent(1, 2))


@pytest.mark.cuda
def test_a_compiled_loop_on_cuda():
    found, ran = answers(Sorting(), "auto", "cuda", sample=False, length=11, compile=True)
    assert ran == {"replay"}
    torch.testing.assert_close(found, answers(Sorting(), "off", "cuda", None, False, 11)[0])


def test_compile_is_given_the_step(monkeypatch):
    given = []
    monkeypatch.setattr(torch, "compile", lambda step, **options: given.append(step) or step)
    assert_takes("replay", Sorting(), "emulate", "cpu", length=11, compile=True)
    assert len(given) == 1


@pytest.mark.parametrize(
    ("module", "task", "right", "wrong", "cause"),
    [
        (scan, OpenXOR(), "nop_shares[half + code]", "nop_shares[code]", "disagrees"),
        (scan, OpenXOR(), "ops[at] =", "ops[at + 1] =", "wrote outside"),
        (scan, OpenXOR(), "ops[at] =", "ops[at) =", "g++"),
    ],
)
def test_a_planted_wrong_index_is_caught(monkeypatch, caplog, module, task, right, wrong, cause):
    planted = CudaKernel(module.KERNEL.path)
    assert right in planted.source
    planted.source = planted.source.replace(right, wrong)
    monkeypatch.setattr(module, "KERNEL", planted)
    assert_takes(None, task, "emulate", "cpu")
    assert "the plain path runs" in caplog.text
    assert cause in caplog.text


def test_a_planted_wrong_index_in_the_search_is_caught(monkeypatch, caplog):
    def planted(path, definitions):
        kernel = CudaKernel(path, definitions)
        assert "breaks = s.breaks(next)" in kernel.source
        kernel.source = kernel.source.replace("breaks = s.breaks(next)", "breaks = s.breaks(old)")
        return kernel

    monkeypatch.setattr("openlm.search.gpu._kernel", planted)
    assert_takes(None, SAT(max_flips=9, features=("breaks", "age")), "emulate", "cpu")
    assert "the plain path runs: it disagrees" in caplog.text


def assert_alike(one, other, device):
    """AdamW magnifies the rounding of a gradient that is nearly zero, and a GPU rounds more."""
    tolerance = {"atol": 1e-5 if device == "cpu" else 2e-3, "rtol": 0, "check_device": False}
    torch.testing.assert_close(weights(one), weights(other), **tolerance)


COUNT = [0]


@dataclass(frozen=True)
class Frozen(Recall):
    """It shows a Python number that changes every `period` steps, which a graph would freeze."""

    period: int = 1

    name = "frozen"

    def start(self, instances, noise):
        COUNT[0] = 0
        return super().start(instances, noise)

    def apply(self, instances, state, operator):
        COUNT[0] += 1
        return state[0] + 1, state[1] + COUNT[0] // self.period


@dataclass(frozen=True)
class Awkward(Recall):
    how: str = ""

    name = "awkward"

    def apply(self, instances, state, operator):
        extra = {
            "Python int": lambda: 1,
            "item": lambda: operator + int(operator[0]),
            "tolist": lambda: operator + operator.tolist()[0],
            "from the host": lambda: torch.tensor([1, 2], device=operator.device),
            "index": lambda: operator[operator > 0].sum(),
            "shape": lambda: torch.cat([*state[2:], operator]),
        }
        return state[0] + 1, operator, extra[self.how]()


@everywhere
@pytest.mark.parametrize("how", ["Python int", "item", "tolist", "from the host", "index", "shape"])
def test_what_a_graph_cannot_hold_takes_the_plain_path(caplog, mode, device, how):
    with caplog.at_level("INFO", "openlm"):
        assert_takes(None, Awkward(how), mode, device)
    assert "is not replayed" in caplog.text
    assert how in caplog.text


@everywhere
def test_a_frozen_python_number_is_caught_by_the_screen_or_else_the_check(caplog, mode, device):
    with caplog.at_level("INFO", "openlm"):
        assert_takes(None, Frozen(1), mode, device)
    assert "takes a Python number" in caplog.text
    assert answers(Frozen(10), mode, device)[1] == set()
    assert "disagrees with the plain path" in caplog.text


@everywhere
@pytest.mark.parametrize(
    "settings",
    [
        "optimizer.schedule=one_cycle trainer.gradient_clip_val=0.1 data.curriculum=[32,64]",
        "task.word_bits=2",
        "objective=reinforce objective.tries=4",
        "task=shortest_path data.length=8 data.test_density=3 task.train_iterations=3",
    ],
)
def test_replayed_training_gives_the_plain_weights(openlm, mode, device, settings):
    for one in (mode, "off"):
        own = f"cuda_paths={one}", f"hydra.run.dir={one}", f"trainer.accelerator={device}"
        result = openlm("train", *QUICK, *settings.split(), *own).ok()
        assert ("The training step: replay" in result.err) == (one != "off"), result.err
    assert read_json("off/run.json")["paths"] == []
    assert "replay" in read_json(f"{mode}/run.json")["paths"]
    assert_alike(mode, "off", device)


@everywhere
def test_the_default_run_is_exact_and_certified(openlm, mode, device):
    own = f"cuda_paths={mode}", f"trainer.accelerator={device}", "hydra.run.dir=run"
    few = "data.test_size=100", "data.curve_lengths=[]", "data.val_size=16"
    assert "Certified" in openlm("train", "model=mlp_128", "logger=csv", *own, *few).ok().out
    assert read_json("run/metrics.json")["test/exact_accuracy"] == 1
    assert read_json("run/run.json")["paths"] == ["kernel", "replay"]


@everywhere
def test_a_ckpt_moves_between_the_plain_and_the_replayed_path(openlm, mode, device):
    openlm("train", *QUICK, "trainer.max_steps=30", "cuda_paths=off", "hydra.run.dir=whole").ok()
    for steps, one, place in ((10, "off", "cpu"), (20, mode, device), (30, "off", "cpu")):
        own = f"trainer.max_steps={steps}", f"cuda_paths={one}", f"trainer.accelerator={place}"
        openlm("train", *QUICK, *own, "ckpt_path=auto", "hydra.run.dir=parts").ok()
    assert_alike("parts", "whole", device)


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("trainer.accumulate_grad_batches=2", "accumulated"),
        ("objective=ppo", "reads back"),
        ("data.train_path=in.jsonl", "not generated on the device"),
    ],
)
def test_the_log_says_why_a_training_step_is_not_replayed(openlm, setting, reason):
    openlm("generate", "--length=30", "--count=9", "-o", "in.jsonl").ok()
    short = "trainer.max_steps=6", "cuda_paths=emulate", "hydra.run.dir=run"
    openlm("train", *QUICK, setting, *short).ok()
    (line,) = [x for x in Path("run/train.log").read_text().splitlines() if "not replayed" in x]
    assert reason in line


class Running(api.Objective):
    """It keeps a baseline in a tensor of its own, and if told to, a count in a dictionary."""

    def __init__(self, counts=False):
        self.counts, self.baseline, self.seen = counts, None, {"steps": 0}

    def __call__(self, context, batch):
        played = Trajectory.sample(context.task, context.policy, batch)
        if self.baseline is None:
            self.baseline = played.scores.new_ones(())
        self.baseline.lerp_(played.scores.mean(), 0.01)
        self.seen["steps"] += self.counts
        chosen = played.log_probabilities(played.evaluate(context.policy).logits) * played.ran
        weight = 1.0 if self.seen["steps"] < 6 else -1.0
        return {"loss": -weight * (chosen * (played.scores - self.baseline)).mean()}


class Sparse(api.Network):
    name = "sparse"

    def __init__(self, features, outputs):
        super().__init__()
        self.layer = torch.nn.Linear(features, outputs)

    def forward(self, features):
        logits = self.layer(features)
        rows = logits.flatten(0, -2)
        eye = torch.eye(len(rows), device=rows.device).to_sparse()
        return torch.sparse.mm(eye, rows).view_as(logits)


@everywhere
@pytest.mark.parametrize(
    ("counts", "network", "said"),
    [
        (False, "mlp_8", "The training step: replay"),
        (True, "mlp_8", "Running.seen changes in Python"),
        (False, Sparse, "The training step is not replayed"),
    ],
)
def test_a_users_own_state_ends_as_on_the_plain_path(caplog, mode, device, counts, network, said):
    ends = []
    for one in (mode, "off"):
        own = {"objective": Running(counts), "network": network, "settings": {"cuda_paths": one}}
        with caplog.at_level("INFO", "openlm"):
            policy = api.train(Sorting(), length=3, steps=9, batch_size=4, device=device, **own)
        ends.append([own["objective"].baseline, *policy.network.parameters()])
    assert said in caplog.text
    torch.testing.assert_close(*ends, atol=1e-5 if device == "cpu" else 2e-3, rtol=0)


@everywhere
def test_a_sparse_network_takes_the_plain_loop(mode, device):
    assert_takes(None, Sorting(), mode, device, length=11, network=Sparse(*Sorting().network_shape))


def test_a_replayed_step_that_does_nothing_is_caught(openlm, monkeypatch):
    openlm("train", *QUICK, "cuda_paths=off", "hydra.run.dir=off").ok()
    monkeypatch.setattr(graph.Graph, "replay", lambda self: None)
    result = openlm("train", *QUICK, "cuda_paths=emulate", "hydra.run.dir=run").ok()
    assert "replay failed, so the plain path runs: it disagrees" in result.err
    assert read_json("run/run.json")["paths"] == ["kernel"]
    assert_alike("run", "off", "cpu")


def test_without_torchs_private_parts_the_plain_paths_run(monkeypatch, caplog):
    real = builtins.__import__

    def without(name, globals=None, *rest):
        if name.endswith("_python_dispatch") and globals["__name__"].startswith("openlm"):
            raise ImportError(name)
        return real(name, globals, *rest)

    monkeypatch.setattr(builtins, "__import__", without)
    monkeypatch.setattr(tracing, "operation_watch", tracing.operation_watch.__wrapped__)
    with caplog.at_level("INFO", "openlm"):
        assert_takes(None, Sorting(), "emulate", "cpu", length=11)
    assert "cannot trace" in caplog.text
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", None, raising=False)
    assert mlp._fused_layer.__wrapped__() is mlp._plain_layer
