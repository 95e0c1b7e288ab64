"""Sweeps, launchers, and what W&B's offline files say of them."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from omegaconf import OmegaConf

from openlm import InputError
from openlm.commands.dashboard import workspace
from openlm.commands.sweep import Sweep
from openlm.runs.folder import flatten
from openlm.runs.wandb_runs import choose_mode
from tests.commands.test_resume import DDP, TRAIN, resume_command, signal_at
from tests.helpers import (
    QUICK,
    ROOT,
    SMALL,
    finish,
    python,
    read_json,
    same_weights,
    spawn,
    wait_for,
)

SWEEP = ["-m", "hydra.sweep.dir=sweep"]


def offline_run(folder):
    """The run's summary, and its records by type."""
    (run,) = Path(folder).glob("wandb/offline-run-*")

    def leet(*arguments):
        command = [sys.executable, "-m", "wandb", "leet", *arguments, str(run)]
        lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
        return [json.loads(line) for line in lines]

    return leet("summary")[0], {one["type"]: one[one["type"]] for one in leet("inspect", "--json")}


def statuses(folder="sweep"):
    return {path.parent.name: read_json(path)["status"] for path in Path(folder).glob("*/run.json")}


def test_a_grid_gives_eight_folders_and_eight_wandb_runs_in_one_group(tmp_path):
    small = [key for key in SMALL if not key.startswith("data.length")]
    grid = ["model=mlp_32,mlp_128", "data.length=256,512", "data.density=0.01,0.05"]
    assert "8 finished" in python(tmp_path, TRAIN, "-m", *grid, *small).ok().out
    folders = sorted(path.parent for path in tmp_path.rglob("metrics.json"))
    assert len(folders) == 8
    assert folders[0].name == "model-mlp_128_data.length-256_data.density-0.01"
    runs = [offline_run(folder)[1]["run"] for folder in folders]
    assert len({run["run_id"] for run in runs}) == 8
    assert {run["run_group"] for run in runs} == {folders[0].parent.name}
    assert [run["display_name"] for run in runs] == [folder.name for folder in folders]


def test_wandb_gets_everything_that_the_dashboard_shows_and_no_secret(tmp_path):
    secret = {"MY_KEY": "sk-do-not-store"}
    notes = ["+note=${oc.env:MY_KEY}", "+copy=${note}"]
    curve = ["data.curve_lengths=[128]", "data.curve_size=4"]
    python(tmp_path, TRAIN, *SMALL, *curve, *notes, "hydra.run.dir=run", env=secret).ok()
    summary, records = offline_run(tmp_path / "run")
    assert summary["exit_code"] == 0
    assert summary["history_keys"]["train/loss"]["count"] == 2
    assert read_json(tmp_path / "run/metrics.json").items() <= summary["summary"].items()
    assert next((tmp_path / "run/wandb").rglob(Path(summary["summary"]["rollout"]["path"]).name))
    (entry,) = records["artifact"]["manifest"]["contents"]
    assert (records["artifact"]["type"], entry["path"]) == ("model", "last.ckpt")

    logged, config, checked = summary["summary"], flatten(summary["config"]), 0
    for panel in (p for section in workspace("me", "openlm").sections for p in section.panels):
        for field in ("x", "y", "metrics", "media_keys"):
            keys = getattr(panel, field, None) or []
            for key in keys if isinstance(keys, list) else [keys]:
                assert getattr(key, "name", key) in (
                    config if type(key).__name__ == "Config" else logged
                )
                checked += 1
    assert checked == 24

    stored = [path for path in (tmp_path / "run").rglob("*") if path.is_file()]
    assert not [path for path in stored if b"sk-do-not-store" in path.read_bytes()]


def test_the_dashboard_command(openlm, monkeypatch):
    assert "train/loss" in openlm("dashboard", "--entity=me", "--dry-run").ok().out
    monkeypatch.setattr("openlm.commands.dashboard.wandb_mode", lambda: "offline")
    openlm("dashboard", "--entity=me").refused("WANDB_API_KEY")


def test_wandb_is_online_only_with_a_key(monkeypatch, tmp_path):
    url = "http://127.0.0.1:8080"
    monkeypatch.delenv("WANDB_MODE")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert choose_mode("online", url) == "offline"
    monkeypatch.setenv("WANDB_MODE", "online")
    with pytest.raises(InputError, match="needs a key"):
        choose_mode("online", url)
    (tmp_path / "netrc").write_text("machine 127.0.0.1:8080 login user password " + "a" * 40)
    assert choose_mode("online", url) == "online"
    assert choose_mode("offline", url) == "offline"


def test_failed_jobs_keep_their_errors_and_the_others_run(tmp_path):
    result = python(tmp_path, TRAIN, *SWEEP, *SMALL, "optimizer.lr=-1,1e30,0.001")
    assert result.code == 1
    assert "2 failed, 1 finished" in result.out
    assert "Traceback" not in result.err
    refused, good, diverged = sorted(
        path for path in (tmp_path / "sweep").iterdir() if path.is_dir()
    )
    assert "optimizer.lr must be" in (refused / "error.txt").read_text()
    assert "diverged" in (diverged / "error.txt").read_text()
    assert [offline_run(folder)[0]["exit_code"] for folder in (good, diverged)] == [0, 1]


@pytest.mark.parametrize("error", [RuntimeError("a bug"), SystemExit(0)])
def test_a_crash_or_an_exit_does_not_end_the_sweep(openlm, monkeypatch, error):
    from openlm.experiment import fit

    original = fit._validate_and_test

    def score(training):
        if training.module.recipe["seed"] == 0:
            raise error
        return original(training)

    monkeypatch.setattr(fit, "_validate_and_test", score)
    assert openlm("train", *SWEEP, *QUICK, "seed=0,1").code == 1
    assert statuses() == {"seed-0": "failed", "seed-1": "finished"}
    assert "Traceback" in Path("sweep/seed-0/error.txt").read_text()


def test_a_stopped_sweep_goes_on_where_it_was(openlm, monkeypatch):
    settings = [*[key for key in QUICK if "max_steps" not in key], "trainer.max_steps=5,20,21"]
    signal_at(monkeypatch, 7)
    stopped = openlm("train", *SWEEP, *settings)
    assert stopped.code == 143
    assert "1 finished, 1 stopped, 1 not started" in stopped.out
    first = Path("sweep/trainer.max_steps-5/checkpoints/last.ckpt").stat().st_mtime_ns
    again = openlm(*resume_command(stopped)[3:]).ok()
    assert "1 skipped, 2 finished" in again.out
    assert "Resuming from step 7" in again.err
    assert Path("sweep/trainer.max_steps-5/checkpoints/last.ckpt").stat().st_mtime_ns == first
    openlm("train", *QUICK, "hydra.run.dir=whole").ok()
    assert same_weights("whole", "sweep/trainer.max_steps-20")
    assert openlm("train", *SWEEP, *settings).code == 1
    assert set(statuses().values()) == {"finished"}


def test_a_sweep_refuses_to_start_ranks_and_names_the_launchers(openlm):
    result = openlm("train", *SWEEP, *QUICK, *DDP, "seed=0,1")
    assert result.code == 1
    assert "hydra/launcher=submitit_slurm" in result.out


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_launchers_run_every_job_and_report_failures(tmp_path, launcher):
    result = python(tmp_path, TRAIN, *SWEEP, *QUICK, f"hydra/launcher={launcher}", "seed=-1,1")
    assert result.code == 1, result.err
    assert "1 failed, 1 finished" in result.out
    assert statuses(tmp_path / "sweep") == {"seed--1": "failed", "seed-1": "finished"}


def test_a_signal_to_the_sweep_reaches_joblibs_workers(tmp_path):
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    process = spawn(
        tmp_path, TRAIN, *SWEEP, *QUICK, *launcher, "seed=0,1,2", "trainer.max_steps=100000"
    )
    wait_for(lambda: len(list(tmp_path.glob("sweep/*/curves.csv"))) == 2, process)
    os.kill(process.pid, signal.SIGTERM)
    result = finish(process, tmp_path)
    assert result.code == 143
    assert "2 stopped, 1 not started" in result.out
    assert len(list(tmp_path.glob("sweep/*/checkpoints/last.ckpt"))) == 2


def test_parallel_jobs_hold_different_gpus(tmp_path):
    sweep = Sweep(tmp_path, shared_gpus=2)
    sweep.ledger.mkdir()
    with sweep.gpu() as first:
        with sweep.gpu() as second:
            assert (first, second) == (0, 1)
        with sweep.gpu() as third:
            assert third == 1


def test_job_names_are_safe_and_distinct():
    sweep = Sweep(varied=["data.test_path"])
    names = {sweep.job_name([f"data.test_path={path}"]) for path in ("../a", "..=a", "x" * 999)}
    assert len(names) == 3
    assert all(len(name) < 200 and not set(name) & set("/= ") for name in names)


def test_the_optuna_preset(tmp_path):
    overrides = ["experiment=optuna", "hydra.sweeper.n_trials=3", "hydra.sweep.dir=sweep"]
    assert "3 finished" in python(tmp_path, TRAIN, *overrides, *QUICK).ok().out
    best = OmegaConf.load(tmp_path / "sweep/optimization_results.yaml")
    scores = [read_json(path)["val/exact_accuracy"] for path in tmp_path.rglob("metrics.json")]
    assert best.best_value == max(scores)
    assert set(best.best_params) == {"optimizer.lr", "model.hidden_dim"}


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("_netrc", "machine {host} login user password {key}"),
        ("settings", "[default]\napi_key = {key}\n"),
    ],
)
def test_a_key_counts_wherever_wandb_finds_it(tmp_path, file, text):
    code = "import os; del os.environ['WANDB_MODE']; from openlm.runs.wandb_runs import wandb_mode"
    with socket.create_server(("127.0.0.1", 0)) as silent:  # no server is to be asked
        host = f"127.0.0.1:{silent.getsockname()[1]}"
        (tmp_path / file).write_text(text.format(host=host, key="a" * 40))
        home = {"HOME": str(tmp_path), "WANDB_CONFIG_DIR": str(tmp_path)}
        env = home | {"WANDB_BASE_URL": f"http://{host}", "PYTHONPATH": str(ROOT)}
        result = python(tmp_path, "-c", f"{code}; print(wandb_mode())", env=env, fresh=True)
    assert result.ok().out == "online\n"
