"""An input is never replaced, nor a file that was not named, and nothing is sent away unasked."""

import socket
import subprocess
import tomllib
from pathlib import Path

import pytest
import wandb

from openlm.experiment import tune
from openlm.tasks.openxor.prompt import load_template
from tests.commands.test_sweeps import offline_run
from tests.commands.test_tune import fill_folder
from tests.helpers import FIGURE_1, QUICK, ROOT, SMALL_TEST, write_lines

EVALUATE = "evaluate", "solver=exact", "logger=csv"
TRIANGLE = "p edge 3 3\ne 1 2\ne 2 3\ne 1 3\n"


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["config.yaml", "metrics.json", "run.json", ".lock"])
@pytest.mark.parametrize(
    "command", [(*EVALUATE, *SMALL_TEST), (*EVALUATE, "data.test_size=-1"), ("train", *QUICK)]
)
def test_a_run_replaces_no_file_of_the_users(openlm, command, name):
    Path("mine").mkdir()
    Path("mine", name).write_text('{"mine": 1}')
    before = contents("mine")
    openlm(*command, "hydra.run.dir=mine").refused(name, "another folder")
    assert contents("mine") == before


def test_a_run_leaves_other_files_in_its_folder_alone(openlm):
    Path("mine/sub").mkdir(parents=True)
    for name in ("sub/.download.partial", ".notes.1.partial", "notes.txt", "lengths.json"):
        Path("mine", name).write_text("mine")
    before = contents("mine")
    openlm(*EVALUATE, "data.test_size=-1", "hydra.run.dir=mine").refused("data.test_size")
    for _ in range(2):
        openlm(*EVALUATE, *SMALL_TEST, "hydra.run.dir=mine").ok()
    assert contents("mine").items() >= before.items()
    write_lines("mine/predictions.jsonl", FIGURE_1)
    again = "data.test_path=mine/predictions.jsonl", "hydra.run.dir=mine"
    openlm(*EVALUATE, *again).refused("it is an input")


def test_a_sweep_replaces_no_file_of_the_users(openlm):
    Path("multirun.yaml").write_text("mine: 1\n")
    openlm(*EVALUATE, *SMALL_TEST, "seed=0,1", "hydra.sweep.dir=.", "-m").refused("multirun.yaml")
    assert Path("multirun.yaml").read_text() == "mine: 1\n"


def test_an_input_is_never_an_output(openlm, monkeypatch):
    monkeypatch.delattr(tune, "CMAES")  # no work may begin
    first = fill_folder("binary_program_covering")
    Path("graph").write_text(TRIANGLE)
    Path("link.png").symlink_to("graph")
    Path("template").write_text(load_template(None))
    Path("start.ckpt").write_bytes((ROOT / "openlm/bundled/binary_program.ckpt").read_bytes())
    before = contents(".")
    openlm("tune", "mine", "-o", first).refused("it is an input")
    openlm("tune", "mine", "-o", "start.ckpt", "--ckpt=start.ckpt").refused("it is an input")
    openlm("tune", "mine", "-o", "graph/mine.ckpt").refused("cannot write")
    openlm("tune", "mine", "-o", "mine").refused("it is a folder")
    openlm("generate", "--prompts", "--template=template", "-o", "template").refused("an input")
    for picture in ("graph", "link.png", "graph/a.png"):
        result = openlm("solve", "graph", "--picture", picture)
        result.refused("cannot write")
        assert not result.out
    assert contents(".") == before


def test_tuning_without_a_gain_keeps_an_earlier_result(openlm):
    fill_folder("maxsat")
    for name in ("mine.ckpt", "mine.unchecked.ckpt"):
        Path(name).write_text("earlier")
    assert "left as it was" in openlm("tune", "mine", "-o", "mine.ckpt", "--time-limit=1").ok().out
    assert Path("mine.ckpt").read_text() == Path("mine.unchecked.ckpt").read_text() == "earlier"


def test_a_report_replaces_only_a_report(openlm):
    openlm(*EVALUATE, *SMALL_TEST, "hydra.run.dir=run").ok()
    Path("summary.csv").write_text("mine")
    openlm("report", ".").refused("summary.csv", "-o")
    assert not Path("results.csv").exists()
    for _ in range(2):
        openlm("report", ".", "-o", "report").ok()
    Path("report/.report.json").unlink()  # as an earlier release left it
    openlm("report", ".", "-o", "report").ok()
    with Path("report/results.csv").open("a") as file:
        file.write("my notes\n")
    openlm("report", ".", "-o", "report").refused("results.csv")
    assert Path("summary.csv").read_text() == "mine"


@pytest.mark.parametrize("is_asked", [False, True])
def test_wandb_gets_nothing_of_the_users_graph_or_machine_unless_asked(
    openlm, monkeypatch, is_asked
):
    monkeypatch.setattr(socket, "gethostname", lambda: "private-host")
    for words in ("init -q", "remote add origin private-remote"):
        subprocess.run(["git", *words.split()], check=True)
    Path("graph.col").write_text(TRIANGLE)
    asked = [f"logger.{key}=true" for key in ("send_own_pictures", "send_machine") if is_asked]
    keys = "task=coloring", "solver=dsatur", "data.test_path=graph.col", "hydra.run.dir=run"
    wandb.teardown()  # it notes the host's name once
    openlm("evaluate", *keys, *asked).ok()
    sent = b"".join(
        content for path, content in contents("run/wandb").items() if "log" not in path.name
    )
    assert Path("run/rollout.png").exists()
    assert offline_run("run")[1]["run"]
    assert [text in sent for text in (b"PNG", b"private-host", b"private-remote")] == [is_asked] * 3


def test_wandb_is_capped_while_a_private_call_is_used():
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert "<" in next(one for one in dependencies if one.startswith("wandb"))
