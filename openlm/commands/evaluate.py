"""`openlm evaluate`: run a solver over a test set, and write its answers and figures."""

import dataclasses
import logging
from typing import Any

import torch
from lightning import LightningDataModule

from openlm.commands import config
from openlm.commands.job import Job
from openlm.core import stop
from openlm.core.errors import InputError
from openlm.core.solver import Context, Solver
from openlm.core.task import Task
from openlm.evaluation.driver import Evaluation
from openlm.evaluation.sets import InstanceSet
from openlm.files.atomic import json_line, replacing, write_json
from openlm.runs import ckpt, devices
from openlm.runs.console import print_figures, progress_bar
from openlm.runs.loggers import Tracking, log_results, wandb_run

log = logging.getLogger(__name__)

_TRAINING_GROUPS = ("model", "objective", "optimizer")
_TRAINER_KEYS = ("accelerator", "devices", "precision", "enable_progress_bar")


def run(job: Job) -> float | None:
    """Evaluate, and return the task's headline figure."""
    settings, trainer = job.settings, job.settings["trainer"]
    _drop_training_keys(job.recorded)
    config.check_common(settings)
    device = devices.single_device(trainer["accelerator"], trainer["devices"])
    tracking = config.build(Tracking, settings, "logger")
    solver = config.build(Solver, settings, "solver")  # type: ignore[type-abstract]
    context = _context(job, solver, device)
    task = context.task
    data: Any = config.build(
        LightningDataModule,
        settings,
        "data",
        task=task,
        seed=settings["seed"],
        for_policy=solver.uses_policy,
    )
    _check_folder(job, solver)

    job.begin(
        task=task.name, headline=task.headline, solver=solver.label, device=devices.describe(device)
    )
    with wandb_run(tracking, job.folder, job.recorded, job.group) as tracked:
        evaluation = Evaluation(context, solver, device)
        bf16 = str(trainer["precision"]).startswith("bf16")
        with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
            picture = _predict(job, evaluation, data.test_set, draw=tracked is not None)
        metrics = {f"test/{name}": value for name, value in evaluation.compute().items()}
        write_json(job.folder.metrics_file, metrics)
        print_figures(metrics)
        log.info("Answers: %s", job.folder.predictions_file)
        if tracked is not None:
            log_results(tracked, job.folder, metrics, picture)
        if shortfall := solver.shortfall():
            raise InputError(shortfall)
    return metrics[f"test/{task.headline}"]


def _drop_training_keys(recorded: config.Settings) -> None:
    """Presets bring training keys along. Keep them out of the record, and warn of typed ones."""
    for group in _TRAINING_GROUPS:
        del recorded[group]
    recorded["data"] = {k: v for k, v in recorded["data"].items() if k.startswith("test_")}
    recorded["trainer"] = {key: recorded["trainer"][key] for key in _TRAINER_KEYS}
    for key in config.overridden_keys():
        group, _, name = key.partition(".")
        dropped = group in ("data", "trainer") and name and name not in recorded[group]
        if dropped or group in _TRAINING_GROUPS:
            hint = f": did you mean data.test_{name}?" if name in ("length", "density") else ""
            log.warning("%s is for training, and changes nothing here%s", key, hint)


def _context(job: Job, solver: Solver, device: torch.device) -> Context:
    settings = job.settings
    task: Task[Any, Any] = config.build(Task, settings, "task")  # type: ignore[type-abstract]
    if solver.task_name not in (None, task.name):
        raise InputError(f"this solver is for task={solver.task_name}, not task={task.name}")
    network = None
    if solver.uses_policy:
        if settings["ckpt_path"] in (None, "auto"):
            raise InputError(
                "this solver needs a policy: set ckpt_path to a file, latest or bundled"
            )
        path = ckpt.locate(str(settings["ckpt_path"]), task.name)
        trained = ckpt.load(path)
        log.info("Policy: %s", path)
        task, network = _as_trained(task, trained.task), trained.network.to(device)
        job.recorded["task"] |= {field: getattr(task, field) for field in task.policy_fields}
        job.recorded["model"] = dataclasses.asdict(network.architecture)
        if settings["ckpt_path"] == "latest":
            job.recorded["ckpt_path"] = str(path)
    else:
        job.recorded["ckpt_path"] = None
    return Context(task, network, settings["decoding"] == "sample", settings["rollout"])


def _as_trained(task: Any, trained: Task[Any, Any]) -> Task[Any, Any]:
    """The task with what the policy sees taken from its ckpt. Asking for another is refused."""
    if trained.name != task.name:
        raise InputError(f"the ckpt is a policy for task={trained.name}, not task={task.name}")
    typed = config.overridden_keys()
    defaults = {field.name: field.default for field in dataclasses.fields(task)}
    fixed = {field: getattr(trained, field) for field in task.policy_fields}
    for field, value in fixed.items():
        wanted = getattr(task, field)
        if wanted != value and (f"task.{field}" in typed or wanted != defaults[field]):
            raise InputError(f"the policy was trained with task.{field}={value}, not {wanted}")
    adopted: Task[Any, Any] = dataclasses.replace(task, **fixed)
    return adopted


def _check_folder(job: Job, solver: Solver) -> None:
    """An evaluation may be repeated in its folder, but replaces no other run's results."""
    folder = job.folder
    same = not job.holds_results() or folder.config() == job.recorded
    if not (same or folder.finished):  # a run that fell short may be retried with more patience
        same_data = folder.config().get("data") == job.recorded["data"]
        same = same_data and folder.record().get("solver") == solver.label
    if folder.ckpt.exists() or not same:
        raise InputError(f"{folder.path} holds another run already: choose another folder")


def _predict(job: Job, evaluation: Evaluation, instances: InstanceSet, draw: bool) -> Any:
    """Write predictions.jsonl, and return a picture of the first rollout if asked for one."""
    task, picture = evaluation.context.task, None
    bar = progress_bar(job.settings["trainer"]["enable_progress_bar"])
    with replacing(job.folder.predictions_file) as file, bar:
        row = bar.add_task("Solving", total=len(instances), note="")
        done = 0

        def advance(count: int) -> None:
            bar.advance(row, count)
            if signum := stop.requested(job.relay):
                raise stop.Stopped(signum)

        evaluation.context = dataclasses.replace(evaluation.context, advance=advance)
        for batch in instances.batches(evaluation.device):
            advance(0)
            solved, answers, verdicts = evaluation.add(batch)
            lines = task.predictions(solved, answers, verdicts)
            notes = evaluation.solver.notes() or [{}] * len(batch.ids)
            for name, line, note in zip(batch.ids, lines, notes, strict=True):
                file.write(json_line({"id": name, **line, **note}))
            if draw and not done:
                picture = task.draw(solved, answers)
            done += len(batch.ids)
            bar.update(row, completed=done)
    return picture
