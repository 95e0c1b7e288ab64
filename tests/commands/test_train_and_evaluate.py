"""train and evaluate: the run folder, ckpt files, and refusals."""

import csv
import pickle
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import openlm as api
from openlm.runs import ckpt, finding
from tests.helpers import (
    FIGURE_1,
    QUICK,
    ROOT,
    SMALL_TEST,
    python,
    read_json,
    read_lines,
    same_weights,
    write_lines,
)

BUNDLED = finding.locate("bundled", "openxor")
EVALUATE = ["evaluate", "logger=csv", "hydra.run.dir=e"]


def test_the_scripts_train_and_then_solve_a_users_file(tmp_path):
    trained = python(tmp_path, ROOT / "train.py", "model=mlp_128", fresh=True).ok()
    assert re.search(r"exact accuracy +100.0%", trained.out)
    assert "400/400" in trained.err
    assert "Warning" not in trained.err
    unsatisfiable = {"bits": "000", "target": 1, "checkpoints": []}
    write_lines(tmp_path / "mine.jsonl", FIGURE_1, unsatisfiable)
    python(tmp_path, ROOT / "evaluate.py", "data.test_path=mine.jsonl").ok()
    (folder,) = tmp_path.glob("outputs/evaluate/*")
    assert [one["status"] for one in read_lines(folder / "predictions.jsonl")] == [
        "solved",
        "unsatisfiable",
    ]
    metrics = read_json(folder / "metrics.json")
    assert metrics.pop("test/seconds_per_instance") > 0
    assert metrics == {
        "test/instances": 2,
        "test/exact_accuracy": 1,
        "test/checkpoint_accuracy": 1,
        "test/target_accuracy": 1,
        "test/completion_rate": 1,
        "test/unsatisfiable": 1,
    }


def test_the_run_folder(openlm):
    openlm("train", *QUICK, "trainer.max_steps=25", "model=mlp_32", "hydra.run.dir=run").ok()
    record = read_json("run/run.json")
    assert (record["status"], record["versions"]["torch"]) == ("finished", torch.__version__)
    assert "hidden_dim: 32" in Path("run/config.yaml").read_text()
    assert "Rollout: table and scan" in Path("run/train.log").read_text()
    rows = list(csv.DictReader(Path("run/curves.csv").read_text().splitlines()))
    assert [row["step"] for row in rows if row["train/loss"]] == ["10", "20", "25"]
    assert [row["step"] for row in rows if row["val/exact_accuracy"]] == ["10", "20"]
    assert torch.load("run/checkpoints/last.ckpt", weights_only=True)["global_step"] == 25


def test_everything_follows_from_the_seed(openlm):
    for folder, seed in (("a", 1), ("b", 1), ("c", 2)):
        openlm("train", *QUICK, f"seed={seed}", f"hydra.run.dir={folder}").ok()
    assert same_weights("a", "b")
    assert not same_weights("a", "c")


def test_evaluate_rebuilds_the_policy_from_the_newest_ckpt(openlm):
    openlm(*EVALUATE).refused("no trained run", "bundled")
    openlm("train", *QUICK).ok()
    openlm("train", *QUICK, "task.window=3", "model=mlp_32", "hydra.run.dir=outputs/new").ok()
    assert "outputs/new" in openlm(*EVALUATE, *SMALL_TEST).ok().err
    trained, evaluated = read_json("outputs/new/metrics.json"), read_json("e/metrics.json")
    assert evaluated["test/checkpoint_accuracy"] == trained["test/checkpoint_accuracy"]
    assert "window: 3" in Path("e/config.yaml").read_text()
    openlm("evaluate", "task.window=5").refused("trained with task.window=3")
    openlm("evaluate", "task=sat", "ckpt_path=outputs/new/checkpoints/last.ckpt").refused(
        "task=openxor"
    )


def test_generate_writes_the_test_set_that_evaluate_draws(openlm):
    openlm(*EVALUATE, *SMALL_TEST, "ckpt_path=bundled", "seed=4").ok()
    openlm(
        "generate", "--length=64", "--density=0.1", "--count=16", "--seed=4", "-o", "in.jsonl"
    ).ok()
    openlm("verify", "in.jsonl", "e/predictions.jsonl").ok()


def test_a_folder_of_files_with_mixed_lengths_and_words(openlm):
    Path("files").mkdir()
    write_lines(
        "files/part10.jsonl",
        {"id": "w", "bits": [5, 3], "target": 6, "checkpoints": [], "word_bits": 3},
    )
    write_lines(
        "files/part2.jsonl", FIGURE_1, {"id": "b", "bits": "1", "target": 1, "checkpoints": []}
    )
    Path("files/notes.txt").write_text("not instances")
    openlm(*EVALUATE, "solver=exact", "data.test_path=files").ok()
    answers = [(one["id"], len(one["ops"].split())) for one in read_lines("e/predictions.jsonl")]
    assert answers == [("example", 7), ("b", 1), ("w", 2)]
    assert read_json("e/metrics.json")["test/exact_accuracy"] == 1


def test_training_on_a_users_files(openlm):
    openlm("generate", "--length=64", "--density=0.1", "--count=50", "-o", "in.jsonl").ok()
    paths = [f"data.{split}_path=in.jsonl" for split in ("train", "val", "test")]
    openlm("train", *QUICK, *paths, "trainer.max_steps=100", "hydra.run.dir=run").ok()
    metrics = read_json("run/metrics.json")
    assert (metrics["test/instances"], metrics["test/exact_accuracy"]) == (50, 1)


@pytest.mark.parametrize(
    ("arguments", "parts"),
    [
        ("train data.density=1.5", ["data.density", "from 0 to 1"]),
        ("train data.test_density=-0.1", ["data.test_density"]),
        ("train data.length=0", ["data.length", "16,777,216"]),
        ("train data.test_length=16777217", ["data.test_length", "16,777,216"]),
        ("train data.length=abc", ["data.length"]),
        ("train data.lenght=5", ["data.lenght"]),
        ("train lr=0.1", ["'lr'", "no such key"]),
        ("train +lr=0.1", ["nothing reads", "optimizer.lr"]),
        ("evaluate solver=beam +width=8", ["solver.width"]),
        ("train +data.lenght=5", ["data.lenght", "length"]),
        ("train data.test_path=absent.jsonl", ["absent.jsonl"]),
        ("train model=mlp_100", ["mlp_100", "mlp_128"]),
        ("train model.hidden_dim=0", ["model.hidden_dim"]),
        ("train rollout=fast", ["auto, step, scan"]),
        ("train rollout=scan task.word_bits=2", ["task.word_bits=1"]),
        ("train task.word_bits=9", ["from 1 to 8"]),
        ("train task.teacher=oracle", ["reachable, backtracking"]),
        ("train task=sat objective=imitation", ["objective=reinforce"]),
        ("train optimizer.lr=-1", ["optimizer.lr"]),
        ("train trainer.precision=7", ["trainer"]),
        ("train trainer.precision=16-true", ["bf16-mixed"]),
        ("train trainer.max_time=60", ["DD:HH:MM:SS"]),
        ("train trainer.limit_val_batches=0.5", ["data.val_size"]),
        ("train +trainer.limit_test_batches=0", ["data.test_size"]),
        ("evaluate solver=exact data.test_path=", ["data.test_path is empty"]),
        ("train +trainer.max_epochs=3", ["trainer.max_steps"]),
        ("train ckpt_path=absent.ckpt", ["absent.ckpt"]),
        ("train ckpt_path=epoch=0-step=4.ckpt", ["quotes"]),
        (f'train ckpt_path="{BUNDLED}"', ["cannot be resumed"]),
        ("evaluate ckpt_path=absent.ckpt", ["absent.ckpt"]),
        ("evaluate solver=walksat", ["task=sat"]),
        ("evaluate solver=beam solver.width=0", ["solver.width"]),
        ("evaluate solver=exact trainer.devices=2", ["one device"]),
        ("evaluate solver=exact data.test_size=0", ["data.test_size"]),
    ],
)
def test_a_mistake_is_refused_before_any_work(openlm, arguments, parts):
    openlm(*arguments.split()).refused(*parts)
    assert not [path for path in Path().rglob("*") if path.name in ("wandb", "curves.csv")]


def test_an_added_key_is_a_label_or_a_variable(openlm):
    added = ["+note=first", "+lr=0.5", "optimizer.lr=${lr}", "+trainer.profiler=simple"]
    result = openlm("train", *QUICK, *added).ok()
    assert re.findall(r"the key (\w+) is recorded, but nothing", result.err) == ["note"]


def test_a_run_outlives_the_reader_of_its_output(tmp_path):
    command = [sys.executable, "-m", "openlm", "train", *QUICK, "hydra.run.dir=run"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        process.stdout.close()
    assert process.returncode == 0
    assert read_json(tmp_path / "run/run.json")["status"] == "finished"


def test_a_lone_process_ignores_a_schedulers_rank(openlm, monkeypatch):
    slurm = {"RANK": "1", "SLURM_PROCID": "1", "SLURM_NTASKS": "4", "SLURM_JOB_NAME": "job"}
    for name, value in slurm.items():
        monkeypatch.setenv(name, value)
    openlm("train", *QUICK, 'seed="${oc.decode:${oc.env:RANK}}"', "hydra.run.dir=outputs/run").ok()
    assert "\nseed: 1\n" in Path("outputs/run/config.yaml").read_text()
    shutil.copytree("outputs/run", "outputs/torn")
    Path("outputs/torn/run.json").write_text("{")
    assert "Passing over" in openlm(*EVALUATE, *SMALL_TEST).ok().err
    assert read_json("e/run.json")["status"] == "finished"
    openlm(*EVALUATE, *SMALL_TEST, "solver=random").refused("holds another run")


def test_a_batch_that_cannot_fit_is_reported(openlm):
    openlm("train", *QUICK, f"data.batch_size={2**57}").refused("out of memory")


def test_divergence_is_reported(openlm):
    openlm("train", *QUICK, "optimizer.lr=1e30").refused("diverged", "optimizer.lr")


def test_a_training_key_given_to_evaluate_is_pointed_out(openlm):
    result = openlm(*EVALUATE, *SMALL_TEST, "solver=exact", "data.length=8").ok()
    assert "did you mean data.test_length?" in result.err


class Intruder:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def flip_a_weight(path):
    data = bytearray(BUNDLED.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def described(**changes):
    def write(path):
        contents = ckpt.read(BUNDLED)
        contents["openlm"] |= changes
        torch.save(contents, path)

    return write


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.touch(), "damaged"),
        (lambda path: path.write_bytes(BUNDLED.read_bytes()[:5000]), "damaged"),
        (flip_a_weight, "damaged"),
        (lambda path: path.write_bytes(pickle.dumps(Intruder())), "damaged"),
        (lambda path: torch.save({"openlm": Intruder()}, path), "plain values"),
        (lambda path: torch.save({"state_dict": {}}, path), "not an OpenLM ckpt"),
        (lambda path: path.mkdir(), "checkpoints/last.ckpt"),
        (described(format=3), "format 3"),
        (described(task="pathlib.Path"), "unknown task"),
        (described(task_arguments={"_target_": "pathlib.Path.touch"}), "damaged"),
        (described(model={"hidden_dim": 7}), "damaged"),
    ],
)
def test_a_bad_ckpt_is_refused_and_runs_no_code(openlm, damage, message):
    damage(Path("bad.ckpt"))
    write_lines("in.jsonl", FIGURE_1)
    openlm("solve", "in.jsonl", "--ckpt", "bad.ckpt").refused("bad.ckpt", message)
    openlm("evaluate", "ckpt_path=bad.ckpt").refused("bad.ckpt", message)
    assert not Path("ran").exists()


def test_a_folder_that_holds_a_run_is_left_untouched(openlm):
    def contents():
        kept = (path for path in Path("run").rglob("*") if path.is_file() and path.suffix != ".log")
        return {path: path.read_bytes() for path in kept}

    openlm("train", *QUICK, "hydra.run.dir=run").ok()
    before = contents()
    openlm("train", *QUICK, "seed=1", "hydra.run.dir=run").refused("holds a run", "ckpt_path=auto")
    openlm("train", *QUICK, "seed=1", "hydra.run.dir=run", "ckpt_path=auto").refused("seed was 0")
    again = ["train", *QUICK, "hydra.run.dir=run", "ckpt_path=auto"]
    openlm(*again, "trainer.gradient_clip_val=1").refused("gradient_clip_val was None")
    openlm(*again, "trainer.max_steps=0").refused("at step 20")
    openlm("train", "data.length=0", "hydra.run.dir=run").refused("holds a run")
    openlm("evaluate", "solver=exact", "hydra.run.dir=run").refused("holds another run")
    assert "Skipping" in openlm("train", *QUICK, "hydra.run.dir=run", "ckpt_path=auto").ok().err
    assert contents() == before


def test_the_readme_example_runs(capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    exec(code, {})
    assert capsys.readouterr().out.endswith("True\n")


def test_the_api_refuses_what_does_not_fit(tmp_path):
    instances = api.read_instances(write_lines(tmp_path / "in.jsonl", FIGURE_1))
    assert api.verify(instances, [[1, 1, 0, 0, 1, 0, 1]]).tolist() == [True]
    assert api.verify(instances, [[0] * 7]).tolist() == [False]
    with pytest.raises(api.InputError, match="shape"):
        api.verify(instances, [[1]])
    with pytest.raises(api.InputError, match="XOR"):
        api.verify(instances, [[2] * 7])
    with pytest.raises(api.InputError, match="density"):
        api.generate(density=2)
    with pytest.raises(api.InputError, match="3-bit"):
        api.solve(api.generate(word_bits=3))
    for cause, call in {
        "load_policy": lambda: api.solve(instances, "bundled"),
        "read_instances": lambda: api.solve("in.jsonl"),
        "equally long": lambda: api.verify(instances, [["XOR"] * 7]),
        "uint8": lambda: api.verify(replace(instances, bits=instances.bits.long()), [[0] * 7]),
        "not a device": lambda: api.generate(device="gpu"),
    }.items():
        with pytest.raises(api.InputError, match=cause):
            call()


def test_the_api_in_a_notebook():
    instances = api.generate(np.int64(100), np.float32(0.25), np.int32(3), np.int64(5))
    assert torch.equal(instances.bits, api.generate(100, 0.25, 3, 5).bits)
    torch.set_default_dtype(torch.float64)
    try:
        ops = api.solve(instances)
    finally:
        torch.set_default_dtype(torch.float32)
    assert ops.is_contiguous()
    assert api.verify(instances, ops).all()


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"torch", "numpy", "hydra"}),
        (["generate", "--count=1", "-o", "new.jsonl"], {"lightning", "wandb", "hydra"}),
        (["solve", "in.jsonl"], {"lightning", "wandb", "hydra", "numba", "torchmetrics"}),
        (["verify", "in.jsonl", "out.jsonl"], {"lightning", "wandb", "hydra"}),
    ],
)
def test_light_commands_import_nothing_heavy(tmp_path, arguments, unwanted):
    write_lines(tmp_path / "in.jsonl", FIGURE_1)
    write_lines(tmp_path / "out.jsonl", {"ops": "XOR XOR NOP NOP XOR NOP XOR"})
    result = python(tmp_path, "-X", "importtime", "-m", "openlm", *arguments, fresh=True).ok()
    imported = {line.rpartition("|")[2].strip() for line in result.err.splitlines()}
    assert "openlm.cli" in imported
    assert not imported & unwanted
