"""The task interface: its check, and a task from outside the package."""

import re
import runpy
from dataclasses import dataclass

import pytest
import torch

from openlm.learn.check import check_task
from openlm.tasks import Observation
from openlm.tasks.openxor.task import OpenXOR
from openlm.tasks.sat.task import SAT
from tests.helpers import ROOT, python, read_json

EXAMPLES = ROOT / "examples"
example = runpy.run_path(str(EXAMPLES / "sorting.py"))
Sorting = example["Sorting"]


@pytest.mark.parametrize(
    ("task", "length", "density"),
    [
        (OpenXOR(), 20, 0.2),
        (OpenXOR(word_bits=3, see_position=True), 10, 0.2),
        (SAT(tries=2, max_flips=20), 8, 4),
        (Sorting(), 4, 0),
    ],
)
def test_every_task_passes_the_check(task, length, density):
    check_task(task, length, density)


@pytest.mark.parametrize(
    ("method", "replacement", "rule"),
    [
        (
            "generate",
            lambda _, noise, n, __: example["Lists"](torch.rand(len(noise.keys), n)),
            "noise alone",
        ),
        ("observe", lambda _, instances, state: Observation(instances.numbers), "features must be"),
        ("apply", lambda _, instances, state, operator: state.roll(1, 1), "finished rows"),
        ("select", lambda _, instances, rows: example["Lists"](instances.numbers[:3]), "select"),
    ],
)
def test_the_check_names_what_is_broken(method, replacement, rule):
    broken = dataclass(frozen=True)(
        type("Broken", (Sorting,), {"name": "broken", method: replacement})
    )
    with pytest.raises(AssertionError, match=rule):
        check_task(broken(), 3)


def test_the_documented_task_trains_and_evaluates_from_outside(tmp_path):
    source = (EXAMPLES / "sorting.py").read_text()
    assert len(source.splitlines()) < 100
    page = (ROOT / "docs/tasks.md").read_text()
    for command in re.findall(r"^PYTHONPATH=examples python (.*)", page, re.MULTILINE):
        script, *words = command.replace("examples", str(EXAMPLES)).split()
        python(tmp_path, ROOT / script, *words, env={"PYTHONPATH": str(EXAMPLES)}).ok()
    rates = [read_json(path)["test/solved_rate"] for path in tmp_path.rglob("metrics.json")]
    assert rates == [1, 1]
