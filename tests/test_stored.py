"""What format 1 stored still opens. The files in tests/stored are never regenerated."""

import csv
import shutil
from pathlib import Path

import pytest

from tests.helpers import ROOT, read_json, read_lines


@pytest.fixture(autouse=True)
def stored(tmp_path):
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
