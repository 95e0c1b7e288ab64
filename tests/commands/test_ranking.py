"""Failing on the hard instances, or merely coming later, never makes a result the better one."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path

import torch

import openlm as api
from openlm.evaluation.driver import merit, score_to_optimise
from openlm.runs import finding
from openlm.tasks.binary_program.solvers import Weighting
from openlm.tasks.binary_program.task import BinaryPrograms
from tests.commands.test_tune import weights_of
from tests.helpers import read_json


class Quitter(Weighting):
    def solve(self, context, batch):
        answers = super().solve(context, batch)
        return [x if x.improvements[-1][1] < 100 else type(x)(None) for x in answers]


def test_a_solver_that_fails_on_the_hard_half_loses(openlm):
    Path("set").mkdir()
    for cost in (3, 8301):
        Path(f"set/{cost}.opb").write_text(f"min: {cost} x1 ;\n1 x1 >= 1 ;\n")
    keys = "task=binary_program", "solver=weighting", "task.max_work=1", "data.test_path=set"
    openlm("evaluate", *keys, "logger=csv", "hydra.run.dir=runs/both").ok()
    own = f"solver._target_={__name__}.Quitter"
    openlm("evaluate", *keys, own, "logger=csv", "hydra.run.dir=runs/half").ok()
    both, half = (read_json(f"runs/{name}/metrics.json") for name in ("both", "half"))
    assert (both["test/cost"], half["test/cost"], half["test/cost_when_solved"]) == (4152, None, 3)
    assert half["test/cost_after_10000ms"] is None
    assert score_to_optimise(BinaryPrograms(), half, "test") == math.inf

    def paired_row():
        printed = openlm("report", "runs").ok().out
        assert "the share solved leads" in printed
        return printed.partition("Paired")[2].split()[-9:]

    assert paired_row() == ["half", "both", "cost", "2", "n/a", "n/a", "0", "1", "1"]
    with Path("runs/summary.csv").open() as file:
        assert [row["headline/mean"] for row in csv.DictReader(file)] == ["0.5", "1.0"]
    Path("runs/half/metrics.json").write_text('{"test/cost": 3, "test/solved_rate": 0.5}')
    assert paired_row()[-3:] == ["0", "1", "1"]  # as it was stored before


def test_figures_rank_by_the_share_solved_and_then_by_cost():
    from_worst = [
        {"solved_rate": 0, "cost": None, "cost_when_solved": None},
        {"solved_rate": 0.5, "cost": None, "cost_when_solved": 4},
        {"solved_rate": 0.5, "cost": None, "cost_when_solved": 3},
        {"solved_rate": 1, "cost": 4152},
        {"solved_rate": 1, "cost": 4151},
    ]
    merits = [merit(BinaryPrograms(), figures) for figures in from_worst]
    assert merits == sorted(set(merits))


@dataclass
class Blunt(api.Objective):
    """It makes the logits smaller, and so the search more random."""

    sets_weights = True

    def __call__(self, context, batch):
        for weight in context.policy.parameters():
            weight.data *= 0.3
        return {"loss": 0 * sum(weight.sum() for weight in context.policy.parameters())}


def test_a_tie_in_the_headline_is_broken_by_a_finer_score(openlm):
    data = "data.length=30", "data.test_length=30", "data.val_size=8", "data.test_size=1"
    keys = "task=sat", "init_from=bundled", "objective=imitation", "trainer.max_steps=1"
    own = f"objective._target_={__name__}.Blunt"
    result = openlm("train", *keys, own, *data, "logger=csv", "hydra.run.dir=run").ok()
    assert read_json("run/metrics.json")["val/solved_rate"] == 1
    assert "with median flips" in " ".join(result.err.split())
    start = weights_of(finding.locate("bundled", "sat"))
    assert torch.equal(weights_of("run/checkpoints/best.ckpt"), start)
