"""Reports of several solvers, with and without a baseline."""

import csv
from pathlib import Path

import numpy as np
import pytest

from openlm.report.baseline import mark_baseline
from openlm.report.plots import plots
from openlm.report.runs import load_runs
from openlm.report.tables import tables
from tests.helpers import read_lines

SOLVERS = {
    "nearest": "solver=nearest",
    "random": "solver=random",
    "one": "task.starts=1",
    "all": "solver=policy",
    "narrow": "solver=beam solver.width=2",
    "wide": "solver=beam solver.width=16",
    "other": "solver=nearest data.test_length=9",
}


def costs(name):
    return np.array([line["cost"] for line in read_lines(f"runs/{name}/predictions.jsonl")])


def test_a_report_of_several_solvers(openlm):
    for name, own in SOLVERS.items():
        given = "task=cvrp", "logger=csv", "ckpt_path=bundled", "data.test_size=5"
        sized = "data.test_length=12", *own.split()
        openlm("evaluate", *given, *sized, f"hydra.run.dir=runs/{name}").ok()

    out = openlm("report", "runs", "--baseline", "runs/nearest").ok().out
    assert "1 of 7 runs have no gap" in out
    with Path("runs/results.csv").open() as file:
        gaps = {row["run"]: row["gap"] for row in csv.DictReader(file)}
    assert gaps.pop("other") == ""
    for name, gap in gaps.items():
        assert float(gap) == pytest.approx(np.mean(costs(name) / costs("nearest") - 1))
    assert f"{float(gaps['wide']):+.2%}" in out

    runs = load_runs(Path("runs"))
    of_runs, paired = tables(runs)
    assert "seconds per instance" in of_runs.header
    assert len(paired.rows) == 5
    assert all("decoding" not in run.settings for run in runs if run.settings["solver"] == "beam")
    mark_baseline(runs, "random", Path("runs"))
    found = list(plots(runs))
    assert found[0].title == "gap to random against time"
    lines = dict(zip(labels_of(found[0]), found[0].figure.axes[0].lines, strict=True))
    points = {name: len(line.get_xdata()) for name, line in lines.items()}
    assert points == {"beam": 2, "nearest": 1, "policy": 2, "random": 1}
    assert all(label for plot in found for label in labels_of(plot))
    assert "cost against solver.width" in [plot.title for plot in found]
    one_beam = [run for run in runs if run.settings.get("solver.width") != 2]
    assert not any("solver.width" in plot.title for plot in plots(one_beam))

    openlm("report", "runs", "--baseline", "beam").refused("could be several runs", "narrow")
    openlm("report", "runs", "--baseline", "none").refused("is no run under")


def labels_of(plot):
    return [text.get_text() for legend in plot.figure.legends for text in legend.get_texts()]
