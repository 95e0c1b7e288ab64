import csv
import os
import re
import shutil
import subprocess
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest, ttest_1samp

from openlm.core.atomic import write_json
from openlm.report.drawing import new_figure, plain_log_labels
from openlm.report.plots import plots
from openlm.report.runs import load_runs, swept_keys
from openlm.report.statistics import pairs
from openlm.runs.folder import RunFolder
from tests.helpers import QUICK, SMALL_TEST, read_json, read_lines


def results(folder, name="results.csv"):
    return list(csv.DictReader(Path(folder, name).read_text().splitlines()))


def titles(folder):
    return re.findall(r'<img alt="(.*?)"', Path(folder, "report.html").read_text())


def made_up_run(path, score, figures=None, **config):
    folder = RunFolder(path)
    folder.begin("train", config, task="openxor", headline="exact_accuracy", solver="policy")
    if score is not None:
        write_json(folder.metrics_file, {"test/exact_accuracy": score} | (figures or {}))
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
    assert titles("sweep")[:3] == [
        "exact accuracy against model.hidden_dim",
        "exact accuracy against task.window",
        "heat map of model.hidden_dim and task.window",
    ]
    assert titles("sweep")[-2:] == ["learning curves", "exact accuracy against test length"]
    assert not re.search(r'(src|href)="(?!data:)', Path("sweep/report.html").read_text())


def test_solvers_are_compared_without_their_own_keys_counting_as_swept(openlm):
    grid = ["solver=exact,random,beam", "data.test_length=8,16"]
    openlm("evaluate", "-m", "hydra.sweep.dir=sweep", "logger=csv", SMALL_TEST[0], *grid).ok()
    assert swept_keys(load_runs(Path("sweep"))) == ["solver", "data.test_length"]
    openlm("report", "sweep").ok()
    assert "exact accuracy against test length" in titles("sweep")


def test_the_interval_is_over_seeds_and_nothing_is_averaged_over_other_keys(openlm):
    scores = {(1, "a"): [0.1, 0.2, 0.6], (1, "b"): [0.8, 0.9, 1], (2, "a"): [0.5], (2, "b"): [0.7]}
    for (depth, kind), own in scores.items():
        for seed, score in enumerate(own):
            made_up_run(Path(f"runs/{depth}{kind}{seed}"), score, seed=seed, depth=depth, kind=kind)
    openlm("report", "runs", "--figures", "pdf", "svg").ok()
    first, _, single, _ = results("runs", "summary.csv")
    expected = ttest_1samp(scores[1, "a"], 0).confidence_interval()
    found = [float(first[f"headline/{name}"]) for name in ("mean", "low", "high")]
    assert found == pytest.approx([0.3, *expected])
    assert (single["headline/seeds"], single["headline/low"]) == ("1", "")
    lines = next(plots(load_runs(Path("runs")))).figure.axes[0].containers
    means = [y for line in lines for y in line.lines[0].get_ydata()]
    assert means == pytest.approx([30, 50, 90, 70])
    assert next(Path("runs").rglob("*.pdf")).read_bytes().startswith(b"%PDF")
    assert len(list(Path("runs").rglob("*.svg"))) == len(titles("runs"))


def test_searches_are_paired_and_plotted_against_steps_and_seconds(openlm):
    small = ["task=sat", "data.test_length=20", "data.test_size=12", "task.tries=1", "logger=csv"]
    solved = {}
    for name, more in (("walksat", []), ("novelty", []), ("probsat", ["data.test_seed=1"])):
        own = [f"solver={name}", f"hydra.run.dir=runs/{name}", "task.max_flips=25"]
        openlm("evaluate", *small, *own, *more).ok()
        solved[name] = [
            x["status"] == "solved" for x in read_lines(f"runs/{name}/predictions.jsonl")
        ]
    (pair,) = pairs(load_runs(Path("runs")))  # probsat had other formulas
    gaps = np.subtract(solved[pair.first.name], solved[pair.second.name], dtype=int)
    assert (pair.wins, pair.losses) == ((gaps > 0).sum(), (gaps < 0).sum())
    assert pair.difference.mean == pytest.approx(gaps.mean())
    assert pair.p_value == pytest.approx(binomtest(pair.wins, pair.wins + pair.losses).pvalue)
    openlm("report", "runs").ok()
    assert "solved share against steps and seconds" in titles("runs")


def test_a_headline_outside_0_to_1_is_inside_its_plot(tmp_path):
    for seed, cost in enumerate([700, 900]):
        folder = RunFolder(tmp_path / str(seed))
        folder.begin("train", {"seed": seed}, task="mine", headline="cost", solver="policy")
        write_json(folder.metrics_file, {"test/cost": cost})
    low, high = next(plots(load_runs(tmp_path))).figure.axes[0].get_ylim()
    assert 0 <= low < 700 < 900 < high < 2000


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("lengths.json", '{"x":1}'),
        ("metrics.json", '{"test/exact_accuracy":"high"}'),
        ("run.json", '{"headline":[1]}'),
        ("config.yaml", "- 1"),
        ("curves.csv", "step,a\nx,y\n"),
        ("outcomes.npz", "PK"),
    ],
)
def test_one_damaged_run_does_not_sink_the_rest(openlm, file, text):
    made_up_run(Path("runs/good"), 1.0)
    (made_up_run(Path("runs/bad"), 1.0).path / file).write_text(text)
    assert file in openlm("report", "runs").ok().err
    assert {r["run"]: r["status"] for r in results("runs")} == {
        "good": "finished",
        "bad": "damaged",
    }


def test_a_label_keeps_its_name_whatever_it_is(openlm):
    made_up_run(Path("runs/one"), 1.0, note="x", status="y", run="z")
    openlm("report", "runs").ok()
    (row,) = results("runs")
    assert [row[key] for key in ("note", "status", "run", "report/run")] == ["x", "y", "z", "one"]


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
    assert page.count("<script>") == 1  # the page's own
    assert "&lt;script&gt;alert(1)" in page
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


@pytest.mark.parametrize("least", [2e-6, 1.7e4, 3e6])
@pytest.mark.parametrize("span", [1.1, 4, 9, 40, 200, 1e7])
def test_a_log_axis_has_labels_that_do_not_touch(least, span):
    figure, (axes, _) = new_figure(2)
    axes.plot([least, least * span], [0, 1])
    axes.set_xscale("log")
    plain_log_labels(axes.xaxis)
    figure.draw_without_rendering()
    low, high = axes.get_xlim()
    labels = [
        label
        for label in axes.get_xticklabels(which="both")
        if label.get_text() and low <= label.get_position()[0] <= high
    ]
    boxes = sorted((label.get_window_extent() for label in labels), key=lambda box: box.x0)
    assert len({label.get_text() for label in labels}) == len(labels) >= 2
    assert all(left.x1 < right.x0 for left, right in pairwise(boxes))


def perfect_runs():
    for width, seed, steps in ((8, 0, 1200), (8, 1, None), (32, 0, 26), (32, 1, 24), (128, 0, 9)):
        figures = {"train/steps_to_target": steps, "train/seconds_to_target": steps and 0.5}
        folder = made_up_run(Path(f"runs/{width}-{seed}"), 1.0, figures, width=width, seed=seed)
        write_json(folder.lengths_file, {16: 1.0, 32: 1.0})


def test_where_every_run_is_perfect_the_report_leads_with_the_steps_to_the_target(openlm):
    perfect_runs()
    out = openlm("report", "runs").ok().out
    assert "exact accuracy 100.0%, so this report leads with steps to target" in out
    assert "1 of 5 runs never reached the target" in out
    assert re.search(r"seed +steps to target +seconds to target +exact accuracy", out)
    assert re.search(r"32 +steps to target +2 +25 ", out)  # the mean over seeds
    assert titles("runs") == ["steps to target against width"]
    assert {row["headline/mean"] for row in results("runs", "summary.csv")} == {"1.0"}


def test_where_every_run_fails_the_report_leads_with_a_share_that_differs(openlm):
    for width, share in ((8, 0.5), (32, 0.7)):
        figures = {"test/checkpoint_accuracy": share, "train/steps_to_target": None}
        made_up_run(Path(f"runs/{width}"), 0.0, figures, width=width)
    openlm("report", "runs").ok()
    assert titles("runs") == ["checkpoint accuracy against width"]


@pytest.mark.skipif(shutil.which("chromium") is None, reason="it needs a browser")
def test_a_click_on_a_heading_sorts_the_table(openlm, tmp_path):
    perfect_runs()
    openlm("report", "runs").ok()
    clicks = """<script>
      const orders = [];
      for (const column of [4, 4, 0]) {
        document.querySelectorAll("th button")[column].click();
        orders.push([...document.querySelector("tbody").rows].map((row) => row.cells[0].innerText));
      }
      document.title = orders.join(" | ");
    </script>"""
    page = tmp_path / "clicked.html"
    page.write_text(Path("runs/report.html").read_text().replace("</body>", f"{clicks}</body>"))
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync dump-dom"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " no-sandbox"
    options = [f"--{flag}" for flag in flags.split()]
    command = ["chromium", *options, f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert re.search("<title>(.*)</title>", shown)[1].split(" | ") == [
        "128-0,32-1,32-0,8-0,8-1",
        "8-0,32-0,32-1,128-0,8-1",
        "8-0,8-1,32-0,32-1,128-0",
    ]
