"""The examples, which touch nothing in the package."""

import re
from dataclasses import dataclass
from pathlib import Path

import nurses
import pytest
import torch
import torchmetrics
from memory import Recall, Recurrent
from orienteering import Orienteering, Scout
from sorting import Sorting
from sudoku import Sudoku
from tour import Tour, TourLength

import openlm as api
from openlm.runs.folder import read_curves
from tests.helpers import DATA, ROOT, needs_data, python, read_json

EXAMPLES = ROOT / "examples"
MINE = ["--config-dir", EXAMPLES / "conf", "logger=csv"]
PUZZLE = "53..7....6..195....98....6.8...6...34..8.3..17...2...6.6....28....419..5....8..79"
GRID = "534678912672195348198342567859761423426853791713924856961537284287419635345286179"


def test_the_examples_pass_the_check():
    api.check_task(Tour(), 6)
    api.check_task(Recall(), 3, network=Recurrent(1, 2))
    api.check_task(Sudoku(), 20)
    api.check_task(Orienteering(), 6, network=Scout)


def test_the_documented_commands_run_from_outside(tmp_path):
    page = (ROOT / "docs/tasks.md").read_text()
    for command in re.findall(r"^PYTHONPATH=examples python (.*=sorting.*)", page, re.MULTILINE):
        script, *words = command.replace("examples", str(EXAMPLES)).split()
        python(
            tmp_path, ROOT / script, *words, "logger=csv", env={"PYTHONPATH": str(EXAMPLES)}
        ).ok()
    rates = [read_json(path)["test/solved_rate"] for path in tmp_path.rglob("metrics.json")]
    assert rates == [1, 1]


def test_a_memory_solves_what_an_mlp_cannot(openlm):
    mine = [*MINE, "task=recall", "data.test_size=200"]
    openlm("train", *mine, "model=recurrent", "hydra.run.dir=outputs/gru").ok()
    openlm("evaluate", *mine, "model=recurrent", "hydra.run.dir=again").ok()
    openlm("train", *mine, "model=mlp_8", "hydra.run.dir=mlp").ok()
    rates = [read_json(f"{x}/metrics.json")["test/solved_rate"] for x in ("outputs/gru", "again")]
    assert rates == [1, 1]
    assert read_json("mlp/metrics.json")["test/solved_rate"] < 0.65


def test_an_objectives_parameters_are_trained_and_saved(openlm):
    mine = [*MINE, "task=tour", "objective=actor_critic", "data.curve_lengths=[]"]
    saved = []
    for steps in (1, 60):
        limits = f"trainer.max_steps={steps}", "data.test_size=8"
        openlm("train", *mine, *limits, "hydra.run.dir=run", "ckpt_path=auto").ok()
        weights = torch.load("run/checkpoints/last.ckpt", weights_only=True)["state_dict"]
        saved.append([x for key, x in weights.items() if "critic" in key])
    assert len(saved[0]) == 4
    assert not any(map(torch.equal, *saved))
    errors = [row.get("train/critic_error") for row in read_curves(Path("run/curves.csv"))]
    first, *_, last = filter(None, errors)
    assert last < first / 4


def test_a_cost_is_minimised_kept_and_plotted(openlm):
    mine = [*MINE, "task=tour", "data.test_size=64", "data.curve_lengths=[10]"]
    short = ["trainer.max_steps=30", "trainer.val_check_interval=3", "objective.tries=8"]
    openlm("train", *mine, *short, "hydra.run.dir=outputs/run").ok()
    assert read_json("outputs/run/metrics.json")["test/tour_length"] < 8  # by chance, 26
    curves = read_curves(Path("outputs/run/curves.csv"))
    least = min(row["val/tour_length"] for row in curves if "val/tour_length" in row)
    best = torch.load("outputs/run/checkpoints/best.ckpt", weights_only=True)
    assert best["validation_score"] == pytest.approx(least)
    assert "best.ckpt" in openlm("evaluate", *mine, "ckpt_path=best").ok().err
    assert "length of the tour" in openlm("report", "outputs").ok().out


def test_an_encoder_from_outside_learns_to_collect_more(openlm):
    mine = [*MINE, "task=orienteering", "data.test_size=64", "data.val_size=2"]
    for steps in (0, 30):
        openlm("train", *mine, f"trainer.max_steps={steps}", f"hydra.run.dir={steps}").ok()
    before, after = (read_json(f"{steps}/metrics.json") for steps in (0, 30))
    assert after["test/solved_rate"] == 1
    assert after["test/prize"] > 1.15 * before["test/prize"]


def test_a_solver_from_outside(openlm):
    mine = [*MINE, "task=sorting", "solver=steepest", "data.test_size=20"]
    for swaps, rate in ((1000, 1), (5, 0)):
        openlm("evaluate", *mine, f"solver.swaps={swaps}", f"hydra.run.dir={swaps}").ok()
        assert read_json(f"{swaps}/metrics.json")["test/solved_rate"] == rate


def test_the_colouring_policy_solves_a_sudoku(openlm):
    Path("one.sudoku").write_text(PUZZLE)
    ckpt = ROOT / "openlm/bundled/coloring.ckpt"
    (line,) = openlm("solve", "one.sudoku", "--task", "sudoku.Sudoku", "--ckpt", ckpt).ok().lines
    assert (line["grid"], line["status"]) == (GRID, "solved")


def test_ppo_sorts_lists_longer_than_it_saw():
    policy = api.train(Sorting(), objective="ppo", network="mlp_32", length=6, steps=60, lr=0.003)
    assert api.evaluate(policy, length=20, count=50)["test/solved_rate"] == 1


def test_a_task_with_metrics_of_its_own_keeps_the_solved_rate():
    figures = api.evaluate(api.train(Tour(), length=5, steps=0), length=5, count=3)
    assert figures["test/solved_rate"] == 1
    assert figures["test/tour_length"] > 0


class PlainTourLength(torchmetrics.MeanMetric):
    higher_is_better = False

    def update(self, verdicts):
        super().update(verdicts.length)


@pytest.mark.parametrize("metric", [TourLength, PlainTourLength])
def test_of_several_attempts_the_cheapest_solved_one_is_the_prediction(metric):
    @dataclass(frozen=True)
    class Tours(Tour):
        name = "tours"

        def attempts(self):
            return 4

        def metrics(self):
            return {"tour_length": metric()}

    square = torch.tensor([[0.0, 0], [0, 1], [1, 1], [1, 0]]).expand(4, -1, -1)
    crossing, incomplete, around = [0, 2, 1, 3], [0, 0, 0, 0], [0, 1, 2, 3]
    answers = torch.tensor([crossing, incomplete, around, crossing])
    (line,) = Tours().predictions(square, answers, Tours().verify(square, answers))
    assert line == {"answer": around, "status": "solved"}


WARD = """
SECTION_HORIZON
7
SECTION_SHIFTS
# name, minutes, the shifts that may not follow
E,480,
L,480,E
SECTION_STAFF
A,E=7|L=7,2400,960,3,2,2,1
B,E=7|L=0,2400,960,5,1,1,0
SECTION_DAYS_OFF
A,0
SECTION_SHIFT_ON_REQUESTS
B,5,E,3
SECTION_COVER
""" + "".join(f"{day},E,1,100,1\n{day},L,0,100,1\n" for day in range(7))


def test_a_ward_gets_its_roster_and_a_picture(tmp_path, monkeypatch, capsys):
    """B may not work at the weekend, and so loses a wish. All days can be covered."""
    (tmp_path / "ward.txt").write_text(WARD)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["nurses.py", "ward.txt", "--time-limit=60"])
    nurses.main()
    assert "costs 3, and is optimal" in capsys.readouterr().out
    assert Path("roster.png").read_bytes().startswith(b"\x89PNG")


@needs_data
def test_the_model_of_a_public_ward_has_the_published_optimum():
    program = nurses.as_program(nurses.read_ward(DATA / "nurses/Instance1.txt"))
    (line,) = api.predict("mip", program, time_limit=200)
    assert (line["cost"], line["status"]) == (607, "optimal")
