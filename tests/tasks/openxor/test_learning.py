"""What training achieves, through the real command with its default settings."""

from dataclasses import replace

import pytest
import torch

import openlm as api
from openlm.tasks.openxor.transitions import trace
from tests.helpers import QUICK, noise_for, read_json, read_lines


@pytest.mark.parametrize("seed", range(5))
def test_the_defaults_are_exact_and_certified(openlm, seed):
    result = openlm(
        "train", "model=mlp_128", f"seed={seed}", "logger=csv", "hydra.run.dir=run"
    ).ok()
    metrics = read_json("run/metrics.json")
    assert (metrics["test/instances"], metrics["test/exact_accuracy"]) == (1000, 1)
    assert "table and scan" in result.err
    assert "Certified" in result.out
    for name in ("exact", "checkpoint", "target"):
        assert f"{name} accuracy" in result.out
    assert "Proved" in openlm("certify", "run/checkpoints/last.ckpt").ok().out
    assert_solves_the_extremes(api.load_policy("run/checkpoints/last.ckpt"))


def test_the_bundled_policy_is_exact_and_certified(openlm):
    assert "Proved" in openlm("certify", "bundled").ok().out
    assert_solves_the_extremes(api.load_policy())


def assert_solves_the_extremes(policy):
    batches = [api.generate(1_048_576, density, 1) for density in (0, 0.01, 1)]
    batches += [api.generate(2048, density, 20) for density in (0, 0.001, 0.1, 0.5, 0.9, 1)]
    for share_of_ones in (0.02, 0.001):
        instances = api.generate(2048, 0.01, 200)
        bits = (noise_for(200).uniform(2048) < share_of_ones).to(torch.uint8)
        values = trace(bits, instances.bits).gather(1, instances.positions.long() - 1)
        batches.append(replace(instances, bits=bits, values=values))
    for instances in batches:
        assert api.verify(instances, api.solve(instances, policy)).all()


def test_untrained_the_model_fails(openlm):
    result = openlm("train", "trainer.max_steps=0", "logger=csv", "hydra.run.dir=run").ok()
    assert read_json("run/metrics.json")["test/exact_accuracy"] <= 0.01
    assert "Not certified" in result.out


def test_reinforce_needs_no_teacher(openlm, monkeypatch):
    monkeypatch.setattr("openlm.tasks.openxor.task.OpenXOR.demonstrate", None)
    openlm("train", "objective=reinforce", "logger=csv", "hydra.run.dir=run").ok()
    assert read_json("run/metrics.json")["test/exact_accuracy"] == 1


def test_backtracking_labels_give_a_counterexample(openlm):
    openlm("train", "task.teacher=backtracking", "logger=csv", "hydra.run.dir=run").ok()
    ckpt = "run/checkpoints/last.ckpt"
    assert openlm("certify", ckpt, "-o", "bad.jsonl").code == 1
    assert openlm("certify", ckpt).lines == read_lines("bad.jsonl")
    assert len(read_lines("bad.jsonl")[0]["bits"]) <= 12
    failed = openlm("solve", "bad.jsonl", "--ckpt", ckpt)
    assert (failed.code, failed.lines[0]["status"]) == (1, "wrong")
    openlm(
        "evaluate", "solver=exact", "data.test_path=bad.jsonl", "logger=csv", "hydra.run.dir=e"
    ).ok()
    assert read_lines("e/predictions.jsonl")[0]["status"] == "solved"


def test_word_xor_learns(openlm):
    brief = ["model=mlp_64", "trainer.max_steps=600", "data.curve_lengths=[]", "data.test_size=100"]
    openlm(
        "train",
        "experiment=word_xor",
        *brief,
        "data.test_length=300",
        "logger=csv",
        "hydra.run.dir=run",
    ).ok()
    assert read_json("run/metrics.json")["test/exact_accuracy"] > 0.5  # by chance, 8^-4
    openlm("certify", "run/checkpoints/last.ckpt").refused("3-bit words")
    openlm("generate", "--word-bits=3", "--length=30", "--count=3", "-o", "words.jsonl").ok()
    assert len(openlm("solve", "words.jsonl", "--ckpt", "run/checkpoints/last.ckpt").lines) == 3
    openlm("solve", "words.jsonl").refused("words.jsonl", "3-bit words", "task.word_bits=1")


@pytest.mark.parametrize("preset", ["paper", "paper_literal"])
def test_the_papers_presets_select_ordinary_settings(openlm, preset):
    overrides = [key for key in QUICK if "batch_size" not in key]
    result = openlm("train", f"experiment={preset}", *overrides, "hydra.run.dir=outputs/run").ok()
    assert 90_000 < int(result.err.split("Training ")[1].split()[0].replace(",", "")) < 110_000
    assert "sampled" in result.err
    assert "ertified" not in result.out
    task = api.load_policy("latest").task
    assert (task.teacher, task.see_position) == ("backtracking", True)
    assert task.see_constraint == task.stop_at_violation == (preset == "paper")
    openlm("certify", "latest").refused("position")
