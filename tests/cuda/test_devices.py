"""Device code without a GPU (on `meta`, which cannot be read back), and with one."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from openlm.core.batch import Context
from openlm.cuda import paths
from openlm.evaluation.sets import GeneratedSet
from openlm.learn.imitation import Imitation
from openlm.learn.module import OpenLM
from openlm.learn.reinforce import Reinforce
from openlm.rollout import PolicySolver, rollout
from openlm.tasks.openxor.task import OpenXOR
from openlm.tasks.sat.solvers import Novelty, ProbSAT, WalkSAT
from openlm.tasks.sat.task import SAT
from tests.helpers import QUICK, lively_network, read_json

META, CUDA = torch.device("meta"), torch.device("cuda")
TASKS = [
    OpenXOR(),
    OpenXOR(teacher="backtracking", stop_at_violation=True),
    OpenXOR(teacher="backtracking", see_position=True),
    OpenXOR(word_bits=3, window=4, mask_window=True),
]


class OnlyOnMeta(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        for value in tree_leaves((args, kwargs, result)):
            # A Python scalar may arrive as a CPU tensor without dimensions, which CUDA accepts too.
            if isinstance(value, torch.Tensor) and not value.is_meta and value.dim():
                raise AssertionError(f"{func} met a tensor on {value.device}")
        return result


def test_the_guard_catches_a_stray_tensor_and_a_read_back():
    index, values = torch.tensor([0]), torch.zeros(3, device=META)
    with OnlyOnMeta(), pytest.raises(AssertionError, match="on cpu"):
        values[index]
    with OnlyOnMeta(), pytest.raises(RuntimeError, match="meta"):
        bool(values.any())


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("objective", [Imitation(), Reinforce(2)])
def test_generating_and_training_stay_on_the_device(task, objective):
    module = OpenLM(task, objective, lively_network(task)).to(META)
    rows, length = (64, 100) if task.word_bits == 1 else (2, 5)
    with OnlyOnMeta():
        batch = GeneratedSet(task, 0, "train", length, 0.1, rows).batch(range(rows), META)
        module.training_step(batch)["loss"].backward()
    assert all(weight.grad.is_meta for weight in module.parameters())


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("sample", [False, True])
@pytest.mark.parametrize("path", ["auto", "step"])
def test_rollouts_and_verdicts_stay_on_the_device(task, sample, path):
    context = Context(task, lively_network(task).to(META), sample, path)
    with OnlyOnMeta():
        batch = GeneratedSet(task, 0, "test", 11, 0.2, 4).batch(range(4), META)
        verdicts = task.verify(batch.instances, rollout(context, batch))
    assert verdicts.solved.is_meta
    assert verdicts.solved.shape == (4,)


@pytest.mark.parametrize(
    ("device", "rows", "path"),
    [("cpu", 8, "scan"), ("cpu", 1024, "step"), ("meta", 1024, "scan"), ("meta", 2**16, "step")],
)
def test_without_a_table_the_path_follows_device_and_batch_size(device, rows, path):
    task = OpenXOR(see_position=True)
    batch = GeneratedSet(task, 0, "test", 8, 0.2, rows).batch(range(rows), torch.device(device))
    assert task.rollout_path("auto", batch.instances, sample=False) == path


def test_bf16_trains_and_evaluates(openlm):
    bf16 = "trainer.precision=bf16-mixed"
    openlm("train", *QUICK, bf16, "trainer.max_steps=150", "data.batch_size=64").ok()
    openlm("evaluate", bf16, "logger=csv", "data.test_size=50", "hydra.run.dir=e").ok()
    assert read_json("e/metrics.json")["test/exact_accuracy"] == 1


@pytest.mark.cuda
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("sample", [False, True])
def test_cuda_equals_the_cpu(task, sample):
    results = []
    for device in (torch.device("cpu"), CUDA):
        batch = GeneratedSet(task, 0, "test", 200, 0.05, 16).batch(range(16), device)
        context = Context(task, lively_network(task).to(device), sample)
        ops = rollout(context, batch).ops
        loss = Imitation()(context, batch)["loss"]
        results.append([x.cpu() for x in (batch.instances.bits, batch.instances.values, ops, loss)])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.cuda
@pytest.mark.parametrize("solver", [PolicySolver(), WalkSAT(), ProbSAT(), Novelty()])
def test_sat_on_cuda_equals_the_cpu(solver, monkeypatch):
    monkeypatch.setattr("openlm.search.gpu.SEARCHES_PER_THREAD", 0)
    task, results = SAT(max_flips=100, train_flips=50, features=("breaks", "age")), []
    for device in (torch.device("cpu"), CUDA):
        network = lively_network(task, depth=1).to(device)
        batch = GeneratedSet(task, 0, "test", 20, 4.26, 16).batch(range(16), device)
        context = Context(task, network, True)
        with paths.using("auto") as used:
            flips = solver.solve(context, batch).steps
        assert ("kernel" in used.ran) == (device == CUDA)
        loss = Reinforce(2)(context, batch)["loss"]
        results.append([flips.cpu(), loss.cpu()])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)


@pytest.mark.cuda
@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_the_default_run_on_cuda(openlm, precision):
    openlm("train", "logger=csv", f"trainer.precision={precision}", "hydra.run.dir=run").ok()
    assert read_json("run/run.json")["device"].startswith("cuda")
    assert read_json("run/metrics.json")["test/exact_accuracy"] == 1
