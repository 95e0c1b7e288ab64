"""What earlier releases stored still opens. The files in tests/stored are never regenerated."""

import csv
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from sorting import Sorting

import openlm as api
from openlm.runs import ckpt
from openlm.runs.folder import read_curves
from openlm.search import feature
from tests.helpers import QUICK, ROOT, read_json, read_lines


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "tests/stored/format_1", tmp_path, dirs_exist_ok=True)


def test_the_ckpt_gives_the_answers_that_it_gave(openlm):
    openlm("verify", "instances.jsonl", "answers.jsonl").ok()
    result = openlm("solve", "instances.jsonl", "--ckpt", "openxor/checkpoints/last.ckpt").ok()
    assert result.lines == read_lines("answers.jsonl")


def test_the_sat_ckpt_makes_the_flips_that_it_made(openlm):
    settings = ["data.test_length=20", "data.test_size=4", "task.tries=5", "logger=csv"]
    ckpt = "ckpt_path=sat/checkpoints/last.ckpt"
    openlm("evaluate", "task=sat", ckpt, *settings, "hydra.run.dir=again").ok()
    now, then = (read_json(f"{run}/metrics.json")["test/median_flips"] for run in ("again", "sat"))
    assert now == then


def test_a_run_is_reported_and_extended(openlm):
    openlm("report", "openxor").ok()
    (row,) = csv.DictReader(Path("openxor/results.csv").read_text().splitlines())
    assert float(row["test/exact_accuracy"]) == 1

    recipe = ["model=mlp_32", "model.embedding_dim=8", "optimizer.lr=0.01", "logger=csv"]
    test = ["data.test_size=4", "data.test_length=64", "data.test_density=0.05"]
    longer = ["trainer.max_steps=203", "ckpt_path=auto", "hydra.run.dir=openxor"]
    result = openlm("train", *recipe, *test, *longer, "trainer.val_check_interval=100").ok()
    assert "step 200" in result.err
    assert read_json("openxor/metrics.json")["train/steps"] == 203


def test_an_interrupted_run_resumes_to_the_losses_of_one_that_never_stopped(openlm):
    recipe = "model=mlp_32 model.embedding_dim=8 optimizer.schedule=one_cycle data.test_size=4"
    settings = [*QUICK, *recipe.split(), "data.test_density=0.01", "ckpt_path=auto"]
    assert "step 7" in openlm("train", *settings, "hydra.run.dir=interrupted").ok().err
    now, then = (
        [row["train/loss"] for row in read_curves(Path(file)) if "train/loss" in row]
        for file in ("interrupted/curves.csv", "uninterrupted_curves.csv")
    )
    assert now == pytest.approx(then, rel=1e-5)


def test_a_finished_run_is_not_done_again(openlm):
    recipe = "model.embedding_dim=8 data.length=20 data.train_size=32 trainer.max_steps=5"
    test = ["data.test_length=20", "data.test_size=4", "task.tries=5", "logger=csv"]
    again = ["ckpt_path=auto", "hydra.run.dir=sat"]
    assert "Skipping" in openlm("train", "task=sat", *recipe.split(), *test, *again).ok().err


def test_the_first_bundled_sat_policy_makes_the_flips_that_it_made():
    policy = api.load_policy("bundled_sat.ckpt")
    lines = api.predict(policy, length=50, count=6, settings={"task.tries": 5})
    assert lines == read_lines("bundled_sat_predictions.jsonl")


def test_a_task_may_have_members_with_everyday_names():
    @dataclass(frozen=True)
    class Summing(Sorting):
        total: int = 10
        name = "summing"

        def score(self):
            raise AssertionError("this is the task's own helper")

    for objective in ("reinforce", "es"):
        api.train(Summing(), objective=objective, length=3, steps=1)


@pytest.mark.parametrize("name", ["coloring", "openxor"])
def test_a_users_file_wins_over_a_built_in_one_of_the_same_name(openlm, name):
    Path("mine/task").mkdir(parents=True)
    shutil.copy(ROOT / "conf/task/sat.yaml", f"mine/task/{name}.yaml")
    small = ["data.length=8", "data.test_length=8", "data.test_size=2", "trainer.max_steps=1"]
    mine = ["--config-dir=mine", f"task={name}", "logger=csv", "hydra.run.dir=run"]
    openlm("train", *mine, *small).ok()
    assert read_json("run/run.json")["task"] == "sat"


@pytest.mark.parametrize(
    ("choice", "depth"),
    [
        (["task=openxor"], 5),
        (["experiment=sat_mlp"], 1),
        (["experiment=word_xor"], 3),
        (["experiment=paper"], 6),
        (["task=sat", "model.depth=4"], 4),
    ],
)
def test_a_task_or_experiment_sets_the_depth_of_a_users_mlp(openlm, choice, depth):
    Path("mine/model").mkdir(parents=True)
    Path("mine/model/mlp_512.yaml").write_text("hidden_dim: 512\ndepth: 5\nembedding_dim: 64\n")
    shown = ["--cfg=job", "--package=model", "--resolve"]
    result = openlm("train", "--config-dir=mine", "model=mlp_512", *choice, *shown).ok()
    assert f"depth: {depth}\n" in result.out


def test_format_2_is_evaluated_reported_and_extended(openlm):
    shutil.copytree(ROOT / "tests/stored/format_2", "2")
    settings = Path("2/overrides.txt").read_text().split()
    for name in ("last", "best"):
        lines = api.predict(api.load_policy(f"2/train/checkpoints/{name}.ckpt"), "2/graph.col")
        assert lines == read_lines(f"2/{name}/predictions.jsonl")
    result = openlm("report", "2").ok()
    assert "Paired" in result.out
    assert "damaged" not in result.out
    longer = ["trainer.max_steps=9", "ckpt_path=auto", "hydra.run.dir=2/train"]
    assert "step 6" in openlm("train", *settings, *longer).ok().err


def test_a_stored_definition_of_a_feature_is_still_recognised():
    @feature(levels=8)
    def all_operations(move):
        a, b = move.breaks, move.makes
        sums = (a + 1) * (2 - b) // 3 % 5 + abs(-a).bit_length() + b.log2_eighths()
        return sums + ((a < b) & (a <= 1) | (a > b) ^ (a >= 2)) - (a == b) * (a != 3)

    path = ROOT / "tests/stored/format_2/later/feature.ckpt"
    assert ckpt.read(path)[ckpt.KEY]["feature_definitions"].keys() == {"all_operations"}
    assert api.load_policy(path).task.features == ("all_operations",)


def test_a_users_puzzle_and_a_tuned_policy_give_the_answers_that_they_gave():
    later = ROOT / "tests/stored/format_2/later"
    puzzle, tuned = (api.load_policy(later / f"{name}.ckpt") for name in ("puzzle", "tuned"))
    lines = api.predict(puzzle, later / "starts.txt", solver="beam")
    lines += api.predict(tuned, later / "program.opb", max_flips=99)
    assert lines == read_lines(later / "answers.jsonl")


PRESETS = ROOT / "tests/stored/format_2/presets"


@pytest.mark.parametrize(
    "line", (PRESETS / "commands.txt").read_text().splitlines(), ids=lambda x: x.split()[0]
)
def test_a_run_of_an_earlier_preset_resumes_under_its_own_command_line(openlm, line):
    name, *typed = line.split()
    shutil.copytree(PRESETS / name, "run")
    before = ckpt.read(Path("run/checkpoints/last.ckpt"))[ckpt.KEY]
    again = "train", *typed, "ckpt_path=auto", "hydra.run.dir=run"
    assert "Skipping" in openlm(*again, "trainer.max_steps=2").ok().err
    assert "from step 2" in openlm(*again, "trainer.max_steps=3").ok().err
    after = ckpt.read(Path("run/checkpoints/last.ckpt"))[ckpt.KEY]
    assert after["model"] == before["model"]
    assert before["task_arguments"].items() <= after["task_arguments"].items()
    for group in ("objective", "optimizer", "data"):
        assert after["recipe"][group] == before["recipe"][group]


def test_what_is_typed_must_agree_with_the_run_and_the_rest_comes_from_it(openlm):
    shutil.copytree(PRESETS / "coloring", "run")
    again = "train", "ckpt_path=auto", "hydra.run.dir=run", "logger=csv", "trainer.max_steps=3"
    openlm(*again, "task=coloring", "model=mlp_16").refused("hidden_dim was 8 and is now 16")
    openlm(*again, "task=maxcut").refused("other settings")
    openlm(*again, "optimizer.lr=0.5").refused("optimizer.lr was 0.02")
    assert "from step 2" in openlm(*again).ok().err


def test_a_stored_run_cannot_name_code_to_import(openlm, monkeypatch):
    shutil.copytree(PRESETS / "coloring", "run")
    Path("planted.py").write_text("open('imported', 'w')")
    monkeypatch.syspath_prepend(".")
    contents = ckpt.read(path := Path("run/checkpoints/last.ckpt"))
    contents[ckpt.KEY]["recipe"]["objective"]["_target_"] = "planted.Objective"
    ckpt.write(path, contents)
    openlm("train", "task=coloring", "ckpt_path=auto", "hydra.run.dir=run").refused(
        "other settings"
    )
    assert not Path("imported").exists()
