"""`openlm evaluate`: run a solver over a test set, and write its answers and figures."""

import dataclasses
import logging
from contextlib import ExitStack
from typing import Any

import torch
from lightning import LightningDataModule

from openlm.commands.job import Job
from openlm.commands.picture import save_picture
from openlm.commands.recipe import Settings, differences, model_settings
from openlm.configuration.keys import DeviceKeys
from openlm.configuration.unread import warn_of_unread
from openlm.core import stop
from openlm.core.batch import Context
from openlm.core.building import target_of
from openlm.core.errors import InputError
from openlm.core.network import Network
from openlm.core.settings import declarations
from openlm.core.solver import Solver
from openlm.core.task import Task
from openlm.evaluation.driver import Evaluation, scales
from openlm.evaluation.outcomes import Outcomes
from openlm.evaluation.sets import InstanceSet
from openlm.files.atomic import replacing, write_json
from openlm.runs import ckpt, devices, reuse
from openlm.runs.console import print_figures, progress_bar
from openlm.runs.folder import RunFolder
from openlm.runs.loggers import Tracking, log_results, wandb_run

log = logging.getLogger(__name__)


def run(job: Job) -> float | None:
    """Evaluate, and return the task's headline figure."""
    folder: Any = job.folder
    tracking = job.build(Tracking, "logger")
    evaluation, data = prepare(job)
    task = evaluation.context.task
    solver = evaluation.solver
    _check_folder(job, folder, {"task": task, "solver": solver})

    job.begin(task, solver=solver.label, device=devices.describe(evaluation.device))
    with wandb_run(tracking, folder, job.recorded, job.group) as tracked:
        with precision(job, evaluation.device):
            _predict(job, folder, evaluation, data.test_set, for_wandb=tracked is not None)
        metrics = figures(evaluation)
        folder.update(test_set=data.test_set.fingerprint())
        write_json(folder.metrics_file, metrics)
        print_figures(metrics, scales(task))
        if tracked is not None:
            log_results(tracked, folder, metrics)
        if shortfall := solver.shortfall():
            raise InputError(shortfall)
    return metrics[f"test/{task.headline}"]


def prepare(job: Job) -> tuple[Evaluation, Any]:
    """The evaluation, and the DataModule whose `test_set` it is for."""
    settings = job.settings
    trainer = job.settings["trainer"]
    _drop_training_keys(job.recorded)
    device = devices.single_device(trainer["accelerator"], trainer["devices"])
    solver = job.build(Solver, "solver")
    task = job.build(Task, "task")
    solver.check(task)
    network = None
    if solver.uses_policy:
        trained = job.given.get("policy") or _load_policy(job, task)
        task = reuse.as_trained(task, trained.task, job.overridden_keys)
        network = trained.network.to(device)
        job.recorded["task"] |= {field: getattr(task, field) for field in task.policy_fields}
        job.recorded["model"] = model_settings(network)
    else:
        job.recorded["ckpt_path"] = None
    extra = {"task": task, "seed": settings["seed"], "for_policy": solver.uses_policy}
    data = job.build(LightningDataModule, "data", **extra)
    warn_of_unread(job.overridden_keys, settings, task, solver, data)
    context = Context(task, network, settings["decoding"] == "sample", settings["rollout"])
    return Evaluation(context, solver, device), data


def precision(job: Job, device: torch.device) -> torch.autocast:
    bf16 = str(job.settings["trainer"]["precision"]).startswith("bf16")
    return torch.autocast(device.type, torch.bfloat16, enabled=bf16, cache_enabled=False)


def figures(evaluation: Evaluation) -> dict[str, Any]:
    return {f"test/{name}": value for name, value in evaluation.compute().items()}


def _drop_training_keys(recorded: Settings) -> None:
    """Presets bring training keys along. They are kept out of the record."""
    for group in ("model", "objective", "optimizer"):
        del recorded[group]
    recorded["data"] = {k: v for k, v in recorded["data"].items() if k.startswith("test_")}
    recorded["trainer"] = {key: recorded["trainer"][key] for key in declarations(DeviceKeys)}


def _load_policy(job: Job, task: Task) -> ckpt.TrainedPolicy:
    choice = job.settings["ckpt_path"]
    if choice in (None, "auto"):
        raise InputError(
            "this solver needs a policy: set ckpt_path to a file, latest, best or bundled"
        )
    target_of(Network, job.settings, "model")  # this imports a user's class, which a ckpt cannot
    path = ckpt.locate(str(choice), task.name)
    trained = ckpt.load(path)
    log.info("Policy: %s", path)
    if choice in ("latest", "best"):
        job.recorded["ckpt_path"] = str(path)
    return trained


def _check_folder(job: Job, folder: RunFolder, built: dict[str, Any]) -> None:
    """An evaluation may be repeated in its folder, but replaces no other run's results."""
    if not job.holds_results():
        return
    before = folder.config()
    now = job.recorded
    before |= {key: now[key] for key in ("cuda_paths", "compile", "predictions")}
    same = not differences(before, now, built)
    if not (same or folder.finished):  # a run that fell short may be retried with more patience
        same = (
            before.get("data") == now["data"]
            and folder.record().get("solver") == built["solver"].label
        )
    if folder.ckpt.exists() or not same:
        raise InputError(f"{folder.path} holds another run already: choose another folder")


def _predict(
    job: Job, folder: RunFolder, evaluation: Evaluation, instances: InstanceSet, for_wandb: bool
) -> None:
    """Write predictions.jsonl. A stopped run leaves its answers so far under another name."""
    task = evaluation.context.task
    stopped = None
    outcomes = Outcomes(evaluation.metrics[task.headline])
    with ExitStack() as stack:
        file = (
            stack.enter_context(replacing(folder.predictions_file))
            if job.settings["predictions"]
            else None
        )
        bar = stack.enter_context(progress_bar(job.settings["trainer"]["enable_progress_bar"]))
        row = bar.add_task("Solving", total=len(instances), note="")
        whole = 0

        def advance(count: int) -> None:
            bar.advance(row, count)
            stop.raise_if_stopped()

        evaluation.context = dataclasses.replace(evaluation.context, advance=advance)
        try:
            for solved in evaluation.run(instances):
                if file is not None:
                    file.writelines(solved.text())
                    whole = file.tell()
                outcomes.add(solved)
                if evaluation.instances == len(solved.batch.ids):
                    save_picture(
                        folder, task, [(solved.batch.instances, solved.answers)], for_wandb
                    )
                bar.update(row, completed=evaluation.instances)
                stop.raise_if_stopped()
        except stop.Stopped as error:
            if file is None or not whole or folder.predictions_file.exists():
                raise
            file.truncate(whole)
            stopped = error
    if stopped is not None:
        log.info("The answers so far: %s", folder.predictions_file.replace(folder.unfinished_file))
        raise stopped
    outcomes.write(folder.outcomes_file)
    if file is not None:
        log.info("Answers: %s", folder.predictions_file)
