"""Stopping, killing and resuming, with one rank and with two."""

import errno
import os
import re
import resource
import shlex
import signal
import time
from pathlib import Path

import pytest
import torch

from openlm.core import stop
from openlm.learn.callbacks import Curves
from openlm.runs import ckpt, signals
from openlm.runs.folder import read_curves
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

TRAIN = ROOT / "train.py"
DDP = ["trainer=ddp", "trainer.devices=2", "trainer.accelerator=cpu"]


def resume_command(result):
    return shlex.split(result.err.split("To resume, run:\n")[1].splitlines()[0])


def signal_at(monkeypatch, step, signum=signal.SIGTERM):
    """Send the signal to this process during a training step, once."""
    original, sent = Curves.after_step, []

    def after_step(self, trainer, *rest):
        original(self, trainer, *rest)
        if trainer.global_step == step and not sent:
            sent.append(step)
            signal.raise_signal(signum)

    monkeypatch.setattr(Curves, "after_step", after_step)


@pytest.mark.parametrize(
    "settings",
    [
        [],
        ["trainer.accumulate_grad_batches=3", "optimizer.schedule=one_cycle"],
        ["objective=reinforce"],
        ["data.train_size=13", "task.teacher=backtracking", "task.see_position=true"],
        [
            "experiment=sat_mlp",
            "data.length=12",
            "data.test_length=12",
            "data.test_density=4",
            "objective.tries=4",
        ],
        ["objective=ppo", "data.curriculum=[8,16,32]"],
        [
            "experiment=maxcut_mlp",
            "data.curriculum=[10,20]",
            "data.test_density=3",
            "data.batch_size=1",
        ],
        ["cuda_paths=emulate", "optimizer.schedule=one_cycle", "trainer.gradient_clip_val=0.1"],
    ],
)
def test_a_resumed_run_equals_one_that_never_stopped(openlm, monkeypatch, settings):
    openlm("train", *QUICK, *settings, "hydra.run.dir=whole").ok()
    parts = ["train", *QUICK, *settings, "hydra.run.dir=parts", "ckpt_path=auto"]
    for step in (7, 10, 20):
        signal_at(monkeypatch, step)
        assert openlm(*parts).code == 143
        assert read_json("parts/run.json")["status"] == "stopped"
        assert ckpt.read(Path("parts/checkpoints/last.ckpt"))["global_step"] == step
    openlm(*parts).ok()
    assert same_weights("whole", "parts")
    whole, parts = (
        [
            (row["step"], row["train/loss"])
            for row in read_curves(Path(f, "curves.csv"))
            if "train/loss" in row
        ]
        for f in ("whole", "parts")
    )
    assert whole == parts
    assert {path.stem for path in Path("parts/checkpoints").iterdir()} == {"best", "last"}


def test_a_finished_run_can_be_extended_in_place_or_elsewhere(openlm):
    longer = [*QUICK, "trainer.max_steps=33"]
    openlm("train", *longer, "hydra.run.dir=whole").ok()
    openlm("train", *QUICK, "hydra.run.dir=short").ok()
    openlm("train", *longer, "hydra.run.dir=other", "ckpt_path=short/checkpoints/last.ckpt").ok()
    openlm("train", *longer, "hydra.run.dir=short", "ckpt_path=auto").ok()
    assert same_weights("whole", "other")
    assert same_weights("whole", "short")


@pytest.mark.parametrize(("signum", "code"), [(signal.SIGTERM, 143), (signal.SIGINT, 130)])
def test_a_signal_saves_and_the_printed_command_resumes(openlm, tmp_path, signum, code):
    settings, folder = [*QUICK, "trainer.max_steps=500"], tmp_path / "r\u00e9sum\u00e9 (a=1)'s"
    process = spawn(tmp_path, TRAIN, *settings, f'hydra.run.dir="{folder}"')
    wait_for((folder / "curves.csv").exists, process)
    os.killpg(process.pid, signum)
    stopped = finish(process, tmp_path)
    assert stopped.code == code
    assert "Traceback" not in stopped.err
    assert 0 < ckpt.read(folder / "checkpoints/last.ckpt")["global_step"] < 500
    python(tmp_path, *resume_command(stopped)[1:]).ok()
    openlm("train", *settings, "hydra.run.dir=whole").ok()
    assert same_weights("whole", folder)


def test_after_a_kill_the_last_ckpt_loads_and_resumes(openlm, tmp_path):
    settings = [*QUICK, "trainer.max_steps=300"]
    process = spawn(tmp_path, TRAIN, *settings, "ckpt_every=1", "hydra.run.dir=run")
    last = tmp_path / "run/checkpoints/last.ckpt"
    wait_for(last.exists, process)
    for _ in range(25):  # frozen, the process shows what a kill at that moment would leave
        process.send_signal(signal.SIGSTOP)
        ckpt.load(last)
        process.send_signal(signal.SIGCONT)
        time.sleep(0.003)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    openlm("train", *settings, "hydra.run.dir=run", "ckpt_path=auto").ok()
    openlm("train", *settings, "hydra.run.dir=whole").ok()
    assert same_weights("whole", "run")
    steps = [row["step"] for row in read_curves(Path("run/curves.csv")) if "train/loss" in row]
    assert steps == list(range(10, 301, 10))


def test_a_write_that_runs_out_of_room_keeps_the_last_ckpt(openlm):
    openlm("train", *QUICK, "hydra.run.dir=run").ok()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"last\.ckpt"):
            ckpt.write(Path("run/checkpoints/last.ckpt"), {"big": torch.zeros(10**6)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert ckpt.read(Path("run/checkpoints/last.ckpt"))["global_step"] == 20
    assert len(list(Path("run/checkpoints").iterdir())) == 2


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EACCES])
def test_a_failed_save_is_reported(openlm, monkeypatch, number):
    openlm("train", *QUICK, "hydra.run.dir=run").ok()
    real = os.fsync

    def fsync(descriptor):
        if os.fstat(descriptor).st_size > 100_000:
            raise OSError(number, os.strerror(number))
        real(descriptor)

    monkeypatch.setattr(os, "fsync", fsync)
    result = openlm("train", *QUICK, "trainer.max_steps=30", "hydra.run.dir=run", "ckpt_path=auto")
    result.refused(".ckpt", os.strerror(number))
    assert ckpt.read(Path("run/checkpoints/last.ckpt"))["global_step"] == 20


def test_a_job_that_slurm_requeues_saves_first_and_then_resumes(openlm, monkeypatch):
    saved_steps = []

    def requeue(signum, frame):  # as submitit's handler does
        saved_steps.append(ckpt.read(Path("run/checkpoints/last.ckpt"))["global_step"])
        raise SystemExit(-1)

    before = signal.signal(signal.SIGUSR2, requeue)
    signal_at(monkeypatch, 7, signal.SIGUSR2)
    try:
        assert openlm("train", *QUICK, "hydra.run.dir=run").code != 0
    finally:
        signal.signal(signal.SIGUSR2, before)
    assert saved_steps == [7]
    assert read_json("run/run.json")["status"] == "stopped"
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    assert "Resuming from step 7" in openlm("train", *QUICK, "hydra.run.dir=run").ok().err


def test_a_second_ctrl_c_does_not_wait(openlm):
    signals.install()
    with stop.deferring():
        signal.raise_signal(signal.SIGINT)
        assert stop.requested() == signal.SIGINT
        with pytest.raises(stop.Stopped):
            signal.raise_signal(signal.SIGINT)


def test_two_ranks_share_the_stream_and_count_each_instance_once(openlm, tmp_path):
    # This teacher has as many states on each rank, so the mean of their losses is the batch's.
    settings = [
        *SMALL,
        "task.teacher=backtracking",
        "data.test_size=7",
        "data.val_size=1",  # so one rank has none
    ]
    result = python(tmp_path, "-m", "openlm", "train", *settings, *DDP).ok()
    assert result.out.count("exact accuracy") == 1
    (folder,) = tmp_path.glob("outputs/*/*")
    assert len(list(tmp_path.rglob("*.wandb"))) == 1

    openlm("train", *settings, "logger=csv", "data.batch_size=16", "hydra.run.dir=one").ok()
    one, two = (
        ckpt.load(Path(f, "checkpoints/last.ckpt")).network.state_dict() for f in ("one", folder)
    )
    torch.testing.assert_close(one, two, atol=2e-4, rtol=0)
    one, two = read_json("one/metrics.json"), read_json(folder / "metrics.json")
    assert two["test/instances"] == 7
    assert two["test/checkpoint_accuracy"] == pytest.approx(one["test/checkpoint_accuracy"])


def test_two_ranks_share_a_population_and_stop_together_and_resume(openlm, tmp_path):
    alone = [*QUICK, "objective=es", "objective.pairs=3", "model=mlp_8", "trainer.max_steps=100"]
    settings = [*alone, *DDP]
    process = spawn(tmp_path, TRAIN, *settings, "hydra.run.dir=run")
    wait_for((tmp_path / "run/curves.csv").exists, process)
    process.terminate()  # the first rank only
    stopped = finish(process, tmp_path)
    assert stopped.code == 143, stopped.err
    assert len(re.findall("To resume", stopped.err)) == 1
    python(tmp_path, *resume_command(stopped)[1:]).ok()
    openlm("train", *alone, "hydra.run.dir=whole").ok()
    assert same_weights("whole", "run")


@pytest.mark.parametrize("rank", [0, 1])
def test_a_rank_that_is_cut_short_tells_the_other_before_it_leaves(tmp_path, rank):
    stalling = "objective._target_=tests.commands.stalling.Stalling", f"+objective.rank={rank}"
    settings = *QUICK, *DDP, *stalling, "hydra.run.dir=run"
    stopped = python(tmp_path, TRAIN, *settings, env={"PYTHONPATH": str(ROOT)})
    assert stopped.code == 143, stopped.err
    assert "Traceback" not in stopped.err
    assert ckpt.read(tmp_path / "run/checkpoints/last.ckpt")["global_step"] == 7
