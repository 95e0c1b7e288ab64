"""What a real graph would get wrong, and when graphs are kept, on the pretend device."""

from dataclasses import dataclass

import pytest
import torch
from memory import Recall, Recurrent
from sorting import Sorting

import openlm as api
from openlm.core.batch import Context
from openlm.core.trees import tensors
from openlm.cuda import paths
from openlm.evaluation.sets import GeneratedSet
from openlm.rollout import rollout
from openlm.tasks.openxor.task import OpenXOR
from tests.helpers import lively_network

CUDA = torch.device("cuda", 0)


class Annealed(api.Objective):
    """Imitation, with a penalty on the weights that `beta` scales."""

    def __init__(self, how):
        self.how, self.beta = how, torch.ones(())

    def __call__(self, context, batch):
        loss = context.task.demonstrate(batch.instances).loss(context.policy)
        if self.how == "on the GPU":
            self.beta = self.beta.to(loss.device)
        if self.how == "drawn":
            self.beta = torch.rand(())
        else:
            self.beta.mul_(0.5)
        return {"loss": loss + self.beta * context.policy.layers[0].weight.square().sum()}


def trained(objective, mode):
    settings = {"cuda_paths": mode}
    policy = api.train(
        "openxor", objective=objective, length=32, batch_size=4, steps=12, settings=settings
    )
    return list(policy.network.parameters())


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("how", "said"),
    [
        (
            "on the CPU",
            "mul_() uses a CPU tensor of shape (), which a graph would skip: put Annealed.beta on",
        ),
        ("drawn", "rand() uses a CPU tensor"),
        ("on the GPU", "The training step: replay"),
    ],
)
def test_a_beta_never_stands_still(caplog, how, said):
    fast, plain = Annealed(how), Annealed(how)
    with caplog.at_level("INFO", "openlm"):
        torch.testing.assert_close(trained(fast, "auto"), trained(plain, "off"), atol=1e-4, rtol=0)
    assert float(fast.beta) == float(plain.beta)
    assert how == "drawn" or float(fast.beta) == 0.5**12
    assert said in caplog.text


def answers(task, network, seed=0, rows=5, length=60):
    batch = GeneratedSet(task, seed, "test", length, 0.1, rows).batch(range(rows), CUDA)
    found = rollout(Context(task, network, sample=True), batch)
    return [tensor.cpu() for tensor in tensors(found)]


def plain_answers(*arguments, **options):
    with paths.using("off"):
        return answers(*arguments, **options)


class Cooling(api.Network):
    name = "cooling"

    def __init__(self, features, outputs):
        super().__init__()
        self.layer, self.temperature = torch.nn.Linear(features, outputs), torch.ones(())

    def forward(self, features):
        self.temperature.mul_(0.999)
        return self.layer(features) / self.temperature


@pytest.mark.cuda
def test_a_step_loop_that_touches_a_cpu_tensor_is_not_replayed(caplog):
    network = Cooling(*Recall().network_shape).to(CUDA)
    with paths.using("auto") as used, caplog.at_level("INFO", "openlm"):
        answers(Recall(), network)
    assert used.ran == set()
    assert "put Cooling.temperature on the GPU" in caplog.text


@pytest.mark.parametrize(
    ("task", "length", "network"),
    [
        (OpenXOR(word_bits=2), 70, None),
        (Sorting(), 11, None),
        (Recall(), 60, lambda: Recurrent(1, 2)),
    ],
)
def test_the_step_loop_keeps_its_graph_while_the_shapes_stay(pretend_cuda, task, length, network):
    network = (lively_network(task, depth=1) if network is None else network()).to(CUDA)
    with paths.using("auto"):
        for seed, rows, captures in ((0, 5, 1), (1, 5, 1), (2, 5, 1), (3, 4, 2), (4, 4, 2)):
            with torch.no_grad():
                next(network.parameters()).mul_(-1)  # as training changes it between validations
            given = task, network, seed, rows, length
            torch.testing.assert_close(answers(*given), plain_answers(*given), rtol=0, atol=0)
            assert pretend_cuda.captures == captures


def test_a_kept_graph_serves_no_other_network_and_spoils_no_earlier_answer(pretend_cuda):
    task = Recall()
    batch = GeneratedSet(task, 0, "test", 60, 0, 32).batch(range(32), CUDA)
    contexts = [Context(task, Recurrent(1, 2).to(CUDA), sample=True) for _ in range(2)]
    other = GeneratedSet(task, 1, "test", 60, 0, 32).batch(range(32), CUDA)
    jobs = [(contexts[0], batch), (contexts[0], other), (contexts[1], batch)]
    with paths.using("auto"):
        found = [rollout(*job) for job in jobs]
    assert pretend_cuda.captures == 2
    with paths.using("off"):
        torch.testing.assert_close(found, [rollout(*job) for job in jobs], rtol=0, atol=0)


@dataclass(frozen=True)
class Scribbling(Recall):
    """It writes to its instances, and answers with them."""

    name = "scribbling"

    def generate(self, noise, length, density):
        return noise.uniform(length)

    def start(self, instances, noise):
        return instances[:, :1].clone()

    def observe(self, instances, state):
        return api.tasks.Observation(state)

    def step_limit(self, instances):
        return instances.shape[1]

    def apply(self, instances, state, operator):
        instances.add_(operator[:, None])
        return state

    def answers(self, instances, state):
        return instances


@pytest.mark.cuda
def test_what_a_task_writes_to_its_instances_is_not_lost():
    given = Scribbling(), lively_network(Scribbling(), depth=1).to(CUDA)
    with paths.using("auto") as used:
        torch.testing.assert_close(answers(*given), plain_answers(*given))
    assert used.ran == {"replay"}


def test_a_warm_openxor_rollout_is_a_replay_and_two_kernels(pretend_cuda):
    task = OpenXOR()
    network = lively_network(task).to(CUDA)
    batch = GeneratedSet(task, 0, "test", 100, 0.05, 4).batch(range(4), CUDA)

    def solved():
        found = rollout(Context(task, network), batch)
        return found.ops, task.verify(batch.instances, found).culprit

    with paths.using("auto"):
        for _ in range(7):
            with torch.no_grad():
                network.layers[-1].weight.mul_(-1)
            pretend_cuda.work.clear()
            fast, work = solved(), list(pretend_cuda.work)
            with paths.using("off"):
                torch.testing.assert_close(fast, solved(), rtol=0, atol=0)
    assert work == ["replay", "xor_rollout", "xor_verify", "ones_like"]
