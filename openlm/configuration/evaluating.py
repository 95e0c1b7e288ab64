"""From an evaluation job's settings to the objects that `experiment.score` and `solve` take."""

import logging
from typing import cast

from lightning import LightningDataModule

from data_modules import InstanceDataModule
from openlm.configuration.job import Job
from openlm.configuration.keys import DeviceKeys
from openlm.configuration.recipe import differences, model_settings
from openlm.configuration.unread import warn_of_unused_settings
from openlm.core.building import Settings, class_path, target_of
from openlm.core.errors import InputError
from openlm.core.network import Network
from openlm.core.settings import declarations
from openlm.core.solver import Solver
from openlm.core.task import Task
from openlm.evaluation.sets import InstanceSet
from openlm.experiment.setup import Setup, solver_for
from openlm.runs import ckpt, devices, reuse
from openlm.runs.folder import RunFolder

log = logging.getLogger(__name__)


def build_setup(job: Job) -> Setup:
    settings, config = job.settings, job.run.config
    _drop_training_keys(config)
    device = devices.single_device(
        settings["trainer"]["accelerator"], settings["trainer"]["devices"]
    )
    asked_for = job.build(Solver, "solver")
    task: Task = job.build(Task, "task")
    solver = solver_for(type(task), asked_for)
    if solver is not asked_for:
        config["solver"] = {"_target_": class_path(type(solver)), **vars(solver)}
    solver.check(task)
    network = None
    if solver.uses_policy:
        trained = _policy(job, task)
        task = reuse.as_trained(task, trained.task, job.overridden_keys)
        network = trained.network.to(device)
        config["task"] |= {field: getattr(task, field) for field in task.policy_fields}
        config["model"] = model_settings(network)
    else:
        config["ckpt_path"] = None
    warn_of_unused_settings(job.overridden_keys, settings, task, solver, _data_class(settings))
    return Setup(
        task,
        solver,
        network,
        device,
        sample=settings["decoding"] == "sample",
        rollout=settings["rollout"],
        bf16=str(settings["trainer"]["precision"]).startswith("bf16"),
        policy_is_bundled=config["ckpt_path"] == "bundled" and "policy" not in job.given,
    )


def build_test_set(job: Job, task: Task, for_policy: bool) -> InstanceSet:
    """With `for_policy`, a file's instance that the task's policy cannot take is refused."""
    extra = {"task": task, "seed": job.settings["seed"], "for_policy": for_policy}
    return cast(InstanceDataModule, job.build(LightningDataModule, "data", **extra)).test_set


def check_folder(job: Job, folder: RunFolder, setup: Setup) -> None:
    """An evaluation may be repeated in its folder, but replaces no other run's results."""
    if not job.run.holds_results():
        return
    before, now = folder.config(), job.run.config
    before |= {key: now[key] for key in ("cuda_paths", "compile", "predictions")}
    same = not differences(before, now, {"task": setup.task, "solver": setup.solver})
    if not (same or folder.finished):  # a run that fell short may be retried with more patience
        same_solver = folder.record().get("solver") == setup.solver.label
        same = same_solver and before.get("data") == now["data"]
    if folder.ckpt.exists() or not same:
        raise InputError(f"{folder.path} holds another run already: choose another folder")


def _data_class(settings: Settings) -> type:
    return target_of(LightningDataModule, settings, "data")[0]


def _drop_training_keys(config: Settings) -> None:
    """Presets bring training keys along. They are kept out of the record."""
    for group in ("model", "objective", "optimizer"):
        del config[group]
    config["data"] = {k: v for k, v in config["data"].items() if k.startswith("test_")}
    config["trainer"] = {key: config["trainer"][key] for key in declarations(DeviceKeys)}


def _policy(job: Job, task: Task) -> ckpt.TrainedPolicy:
    if isinstance(given := job.given.get("policy"), ckpt.TrainedPolicy):
        return given
    choice = job.settings["ckpt_path"]
    if choice in (None, "auto"):
        raise InputError(
            "this solver needs a policy: set ckpt_path to a file, latest, best or bundled"
        )
    target_of(Network, job.settings, "model")  # this imports a user's class, which a ckpt cannot
    path = ckpt.locate(str(choice), task)
    trained = ckpt.load(path)
    log.info("Policy: %s", path)
    if choice in ("latest", "best"):
        job.run.config["ckpt_path"] = str(path)
    return trained
