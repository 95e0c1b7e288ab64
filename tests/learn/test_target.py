"""The steps and seconds that a run takes to reach its target."""

from itertools import pairwise
from pathlib import Path

import pytest

from openlm.learn.target import is_early_check
from openlm.runs.folder import read_curves
from tests.helpers import QUICK, read_json, same_weights

LEARNS = [*QUICK, "model=mlp_32", "data.density=0.1", "data.val_size=64", "data.batch_size=32"]
LEARNS += ["trainer.max_steps=80", "trainer.val_check_interval=50"]


def to_target(folder):
    metrics = read_json(f"{folder}/metrics.json")
    return metrics["train/steps_to_target"], metrics["train/seconds_to_target"]


def scores(folder, name):
    rows = read_curves(Path(folder, "curves.csv"))
    return {row["step"]: row[name] for row in rows if name in row}


def test_early_checks_are_at_most_an_eighth_apart():
    steps = list(filter(is_early_check, range(1, 10_000)))
    assert steps[:18] == [*range(1, 17), 18, 20]
    assert all(later - step <= max(1, step / 8) for step, later in pairwise(steps))
    assert len(steps) < 100


def test_early_validation_finds_what_validating_at_every_step_finds(openlm):
    openlm("train", *LEARNS, "hydra.run.dir=early").ok()
    always = "trainer.val_check_interval=1", "val_target=null", "hydra.run.dir=always"
    openlm("train", *LEARNS, *always).ok()
    assert same_weights("early", "always")
    assert "train/steps_to_target" not in read_json("always/metrics.json")

    every = scores("always", "val/exact_accuracy")
    first = min(step for step, score in every.items() if score == 1 and is_early_check(step))
    steps, seconds = to_target("early")
    assert 5 < steps == first < 50
    assert seconds > 0
    checked = {step: every[step] for step in range(1, first + 1) if is_early_check(step)}
    assert scores("early", "early_val/exact_accuracy") == checked
    assert list(scores("early", "val/exact_accuracy")) == [50]


def test_a_resumed_run_goes_on_counting(openlm):
    openlm("train", *LEARNS, "hydra.run.dir=whole").ok()
    found = []
    for steps in (4, 60, 80):
        own = f"trainer.max_steps={steps}", "ckpt_path=auto", "hydra.run.dir=parts"
        openlm("train", *LEARNS, *own).ok()
        found.append(to_target("parts"))
    assert found[0] == (None, None)
    assert found[1] == found[2]
    assert found[2][0] == to_target("whole")[0]


def test_a_run_that_began_with_another_target_records_none(openlm):
    openlm("train", *LEARNS, "val_target=0.5", "hydra.run.dir=run").ok()
    openlm("train", *LEARNS, "trainer.max_steps=90", "ckpt_path=auto", "hydra.run.dir=run").ok()
    assert "train/steps_to_target" not in read_json("run/metrics.json")


def test_a_cost_reaches_its_target_from_above(openlm):
    tour = "--config-dir", Path(__file__).parents[2] / "examples/conf", "task=tour", "logger=csv"
    few = "trainer.max_steps=3", "data.test_size=2", "data.curve_lengths=[]"
    for target, steps in ((1000, 1), (0.001, None)):
        openlm("train", *tour, *few, f"val_target={target}", f"hydra.run.dir={target}").ok()
        assert to_target(target)[0] == steps


@pytest.mark.parametrize("target", ["99", "high", "true"])
def test_a_target_that_makes_no_sense_is_refused(openlm, target):
    openlm("train", *QUICK, f"val_target={target}").refused("val_target")
