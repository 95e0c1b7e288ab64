import csv
import re
from pathlib import Path

import pytest

from openlm.files.atomic import write_json
from openlm.report.plots import over_seeds, plots
from openlm.report.runs import load_runs, swept_keys
from openlm.runs.folder import RunFolder
from tests.helpers import QUICK, SMALL_TEST, read_json


def results(folder):
    return list(csv.DictReader(Path(folder, "results.csv").read_text().splitlines()))


def titles(folder):
    return re.findall(r'<img alt="(.*?)"', Path(folder, "report.html").read_text())


def made_up_run(path, score, **config):
    folder = RunFolder(path)
    folder.begin("train", config, task="openxor", headline="exact_accuracy", solver="policy")
    if score is not None:
        write_json(folder.metrics_file, {"test/exact_accuracy": score})
        folder.update(status="finished")
    return folder


def test_a_sweep_becomes_a_table_a_csv_and_one_page(openlm):
    grid = ["model=mlp_32,mlp_64", "task.window=2,3", "seed=0,1"]
    openlm("train", "-m", "hydra.sweep.dir=sweep", *QUICK, "data.curve_lengths=[16,32]", *grid).ok()
    assert "model.hidden_dim" in openlm("report", "sweep").ok().out
    rows = results("sweep")
    assert len(rows) == 8
    for row in rows:
        metrics = read_json(Path("sweep", row["run"], "metrics.json"))
        assert float(row["test/checkpoint_accuracy"]) == metrics["test/checkpoint_accuracy"]
    assert titles("sweep") == [
        "exact accuracy against model.hidden_dim",
        "exact accuracy against task.window",
        "heat map of model.hidden_dim and task.window",
        "learning curves",
        "exact accuracy against test length",
    ]
    assert not re.search(r'(src|href)="(?!data:)|<script', Path("sweep/report.html").read_text())


def test_solvers_are_compared_without_their_own_keys_counting_as_swept(openlm):
    grid = ["solver=exact,random,beam", "data.test_length=8,16"]
    openlm("evaluate", "-m", "hydra.sweep.dir=sweep", "logger=csv", SMALL_TEST[0], *grid).ok()
    assert swept_keys(load_runs(Path("sweep"))) == ["solver", "data.test_length"]
    openlm("report", "sweep").ok()
    assert "exact accuracy against test length" in titles("sweep")


def test_the_spread_is_over_seeds_and_not_over_other_keys(tmp_path):
    scores = {(0, 1): 0.0, (0, 2): 0.8, (1, 1): 0.2, (1, 2): 1.0}
    for (seed, depth), score in scores.items():
        made_up_run(tmp_path / f"{seed}-{depth}", score, seed=seed, depth=depth)
    runs = load_runs(tmp_path)
    assert over_seeds((run, run.score) for run in runs) == pytest.approx((50, 40, 60))
    means = next(plots(runs)).figure.axes[0].containers[0].lines[0].get_ydata()
    assert list(means) == pytest.approx([10, 90])


def test_unfinished_failed_and_damaged_runs_get_a_row_each(openlm):
    made_up_run(Path("runs/good"), 1.0, seed=0)
    killed = made_up_run(Path("runs/killed"), None, seed=1)
    killed.curves_file.write_text("step,train/loss\n10,0.5\n20,0.2\n30,1e")
    made_up_run(Path("runs/torn"), 1.0, seed=2).metrics_file.write_text('{"test/ex')
    openlm("train", "data.length=0", "hydra.run.dir=runs/refused").refused("data.length")
    openlm("report", "runs").ok()
    rows = {row["run"]: row for row in results("runs")}
    found = {name: row["status"] for name, row in rows.items()}
    assert found == {
        "good": "finished",
        "killed": "unfinished",
        "torn": "damaged",
        "refused": "failed",
    }
    assert rows["killed"]["test/exact_accuracy"] == ""
    assert "metrics.json" in rows["torn"]["note"]
    assert "learning curves" in titles("runs")


def test_users_text_stays_text(openlm):
    texts = ["<script>alert(1)", '=SUM(A1),"x"', "$\\bad{$ [/red]"]
    for number, text in enumerate(texts):
        made_up_run(Path("runs", f"<b>{number}"), 0.5, label=text)
    assert "[/red]" in openlm("report", "runs").ok().out
    page = Path("runs/report.html").read_text()
    assert "<script>" not in page
    assert "&lt;b&gt;0" in page
    assert {row["label"] for row in results("runs")} == {texts[0], f"'{texts[1]}", texts[2]}


def test_a_folder_without_runs_is_refused(openlm):
    openlm("report", ".").refused("no runs")
    openlm("report", "absent").refused("not a folder")


def test_axis_labels_are_plain_text(tmp_path):
    made_up_run(tmp_path, 1.0).curves_file.write_text("step,train/loss\n10,0.5\n20,0.002\n")
    (curves,) = plots(load_runs(tmp_path))
    curves.figure.draw_without_rendering()
    labels = [label.get_text() for label in curves.figure.axes[0].get_yticklabels(which="both")]
    assert any(labels)
    assert not any("$" in label for label in labels)
