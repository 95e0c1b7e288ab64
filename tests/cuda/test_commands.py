"""Each command on a GPU, and what happens when the GPU cannot be used."""

import sys
from pathlib import Path

import pytest
import torch

import openlm as api
from openlm.core import memory
from openlm.cuda import launch
from openlm.evaluation import sets
from tests.helpers import QUICK, ROOT, read_json, read_lines

CUDA = torch.device("cuda", 0)
SMALL_GRAPHS = "data.length=12 data.test_length=12 data.test_density=3 data.batch_size=2"
SHORT_SEARCHES = f"{SMALL_GRAPHS} data.curriculum=null task.tries=2 task.max_flips=30"
SHORT_SEARCHES += " task.train_flips=10"
FEW = "trainer.max_steps=6", "trainer.val_check_interval=3", "data.test_size=3", "data.val_size=2"
FILES = {
    "one.cnf": "p cnf 3 3\n1 2 0\n-1 3 0\n-2 -3 0\n",
    "one.col": "p edge 4 4\ne 1 2\ne 2 3\ne 3 1\ne 3 4\n",
    "G1": "4 4\n1 2 1\n2 3 1\n3 1 1\n3 4 1\n",
    "one.gr": "p sp 3 3\na 1 2 4\na 2 3 1\na 1 3 7\n",
    "one.jsonl": '{"bits": "0111101", "target": 1, "checkpoints": [[4, 1]]}\n',
}


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("settings", "solvers"),
    [
        ("task=openxor", "policy exact random greedy beam frontier backtracking hybrid"),
        ("task=openxor objective=ppo data.length=16", ""),
        ("task=openxor objective=es objective.pairs=2 data.length=16", ""),
        (f"task=sat {SHORT_SEARCHES} objective.tries=2", "policy walksat probsat paws cadical"),
        (f"task=coloring {SHORT_SEARCHES}", "policy fms tabucol dsatur"),
        (f"task=maxcut {SHORT_SEARCHES}", "policy annealing"),
        (f"task=mix {SHORT_SEARCHES} data.length=20 data.test_length=20", "policy"),
        (f"task=shortest_path {SMALL_GRAPHS}", "policy dijkstra"),
    ],
)
def test_every_task_trains_and_every_solver_evaluates(openlm, monkeypatch, settings, solvers):
    monkeypatch.setattr(
        "openlm.search.gpu.SEARCHES_PER_THREAD", 0
    )  # so that these few reach the kernel
    given = *QUICK, *settings.split(), *FEW
    openlm("train", *given, "hydra.run.dir=outputs/train").ok()
    assert read_json("outputs/train/run.json")["device"].startswith("cuda")
    for solver in solvers.split():
        for place in ("cuda", "cpu"):
            own = f"solver={solver}", f"trainer.accelerator={place}"
            openlm("evaluate", *given, *own, f"hydra.run.dir=outputs/{solver}-{place}").ok()
        assert read_json(f"outputs/{solver}-cuda/run.json")["device"].startswith("cuda")
        found, expected = (
            [line["status"] for line in read_lines(f"outputs/{solver}-{place}/predictions.jsonl")]
            for place in ("cuda", "cpu")
        )
        assert found == expected
    openlm("report", "outputs").ok()


@pytest.mark.cuda
def test_the_openxor_commands_and_a_sweep(openlm):
    openlm("generate", "--length=40", "--count=5", "-o", "in.jsonl").ok()
    Path("out.jsonl").write_text(openlm("solve", "in.jsonl").ok().out)
    assert "5 of 5 valid" in openlm("verify", "in.jsonl", "out.jsonl").ok().out
    assert "Proved" in openlm("certify", "bundled").ok().out
    openlm("train", "-m", *QUICK, *FEW, "seed=0,1", "hydra.sweep.dir=sweep").ok()
    assert read_json("sweep/seed-1/run.json")["paths"] == ["kernel", "replay"]
    instances = api.generate(40, 0.1, 3, device="cuda")
    assert api.verify(instances, api.solve(instances)).tolist() == [True] * 3


@pytest.mark.cuda
@pytest.mark.parametrize("name", FILES)
def test_solve_on_the_gpu_gives_the_cpus_answer(openlm, name):
    Path(name).write_text(FILES[name])
    limit = ["--max-flips=50"] if name in ("one.cnf", "one.col", "G1") else []
    on_gpu, on_cpu = (openlm("solve", name, *limit, f"--device={x}") for x in ("cuda", "cpu"))
    assert (on_gpu.code, on_gpu.out) == (on_cpu.code, on_cpu.out)
    assert on_gpu.code in (0, 10)


@pytest.mark.parametrize("name", ["one.cnf", "one.col", "G1"])
def test_solve_leaves_the_gpu_alone_when_it_has_no_work_for_it(openlm, pretend_cuda, name):
    pretend_cuda.failure = "CUDA error: out of memory"
    Path(name).write_text(FILES[name])
    assert openlm("solve", name, "--max-flips=50").code in (0, 10)


NO_IMAGE = "CUDA error: no kernel image is available for execution on the device\nSearch for it"


@pytest.mark.parametrize(
    ("failure", "capability", "built_for", "advice"),
    [
        (NO_IMAGE, (12, 0), ["sm_50", "sm_90"], ["is sm_120", "sm_50 to sm_90", "for CUDA 13"]),
        (NO_IMAGE, (7, 0), ["sm_75", "sm_120", "compute_120"], ["is sm_70", "for CUDA 12.6"]),
        ("The NVIDIA driver on your system is too old", (9, 0), [], ["driver 580"]),
        ("CUDA error: out of memory", (9, 0), [], ["other programs"]),
    ],
)
def test_a_gpu_that_this_torch_cannot_use_gets_advice(
    openlm, pretend_cuda, monkeypatch, failure, capability, built_for, advice
):
    pretend_cuda.failure = failure
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device=None: capability)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: built_for)
    Path("one.jsonl").write_text(FILES["one.jsonl"])
    for command in (["train", *QUICK], ["evaluate", "solver=exact"], ["solve", "one.jsonl"]):
        openlm(*command).refused(*advice, "trainer.accelerator=cpu")
    with pytest.raises(api.InputError, match=advice[0]):
        api.generate(device="cuda")
    openlm("train", *QUICK, *FEW, "trainer.accelerator=cpu").ok()


def test_a_driver_that_is_too_old_is_no_silent_reason_for_the_cpu(openlm, monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    settings = "evaluate", "solver=exact", "logger=csv", "data.test_size=2"
    assert "driver 580" in openlm(*settings).ok().err
    openlm(*settings, "trainer.accelerator=cuda").refused("driver 580")


def test_without_the_cuda_bindings_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings.nvrtc", None)
    with pytest.raises(api.InputError, match="'cuda' extra"):
        launch.compile_for("", "none", "sm_90")


def test_the_image_has_code_for_new_gpus():
    assert "-cuda13." in (ROOT / "Dockerfile").read_text()


@pytest.mark.parametrize(
    ("groups", "file"),
    [("0::/job/step\n", "job/memory.max"), ("4:memory:/job\n", "memory/memory.limit_in_bytes")],
)
def test_a_gpus_batches_also_fit_the_hosts_memory(
    pretend_cuda, monkeypatch, tmp_path, groups, file
):
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    (tmp_path / "own").write_text(groups)
    (tmp_path / "memory.max").write_text("max\n")
    (tmp_path / file).parent.mkdir()
    (tmp_path / file).write_text(f"{3 * 2**30}\n")
    assert sets.batch_multiple(CUDA) == 3
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (2**30, 2**34))
    assert sets.batch_multiple(CUDA) == 2
