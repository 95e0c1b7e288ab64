"""Where a training run starts: afresh, from another run's weights, or where it had stopped."""

import logging
import os
from pathlib import Path
from typing import cast

from openlm.configuration.job import Job
from openlm.configuration.recipe import differences, model_settings
from openlm.core.building import Settings, check_keys, class_path, target_of
from openlm.core.errors import InputError
from openlm.core.network import Network, build_network, check_storable
from openlm.core.task import Task
from openlm.learn.module import OpenLM
from openlm.networks.mlp import MLP
from openlm.runs import ckpt, finding, reuse

log = logging.getLogger(__name__)


def resume_point(job: Job, task_name: str) -> Path | None:
    choice = job.settings["ckpt_path"]
    own = (
        job.run.folder.ckpt if job.run.folder is not None and job.run.folder.ckpt.exists() else None
    )
    path = None
    if own is not None and (choice == "auto" or int(os.environ.get("SLURM_RESTART_COUNT", 0)) > 0):
        path = own
    elif choice not in (None, "auto"):
        path = finding.locate(str(choice), task_name)
        if own is not None and path.exists() and path.samefile(own):
            path = own
    if path is not None and "optimizer_states" not in ckpt.read(path):
        raise InputError(
            f"{path} holds a policy without its training state: it cannot be resumed, but a new "
            "run can start from it with init_from"
        )
    if job.run.folder is not None and job.run.holds_results() and (own is None or path != own):
        raise InputError(
            f"{job.run.folder.path} holds a run already: choose another folder, or go on with that "
            "run with ckpt_path=auto"
        )
    return path


def step_of(path: Path | None) -> int:
    return 0 if path is None else int(ckpt.read(path)["global_step"])


def check_same_recipe(path: Path, module: OpenLM) -> None:
    """A run can only be resumed with the settings that decided its weights so far."""
    contents = ckpt.read(path)
    ckpt.check_features(contents)
    built = {"task": module.context.task, "objective": module.objective, "model": module.policy}
    before = contents[ckpt.KEY]["recipe"]
    before = before | {"model": {"_target_": class_path(MLP)} | before.get("model", {})}
    if changed := differences(
        before, module.recipe, built | {"optimizer": module.optimizer_settings}
    ):
        raise InputError(f"cannot resume {path} with other settings: {'; '.join(changed)}")


def task_and_network(
    job: Job, task: Task, chosen: Settings, resume_from: Path | None
) -> tuple[Task, Network]:
    """With `init_from`, the network and what it sees are the ckpt's, unless the user set them."""
    kind, arguments = target_of(Network, job.settings, "model", MLP)  # this imports a user's class
    given = job.given.get("model")
    if isinstance(given, type):
        kind = given
    network = given if isinstance(given, Network) else None
    source = cast(ckpt.TrainedPolicy | None, job.given.get("init_from"))
    if source is None and job.settings["init_from"] is not None:
        source = ckpt.load(resume_from or finding.locate(str(job.settings["init_from"]), task))
    if source is not None:
        task = reuse.for_fine_tuning(task, source.task, chosen)
        job.run.config["task"] |= {field: getattr(task, field) for field in task.policy_fields}
        if not any(key.partition(".")[0] == "model" for key in job.overridden_keys):
            kind = type(source.network)
            arguments = source.network.settings
            job.run.config["model"] = model_settings(source.network)
    if network is None:
        check_keys(kind, arguments, "model", given=2)
        network = build_network(kind, task.network_shape, arguments, job.settings["seed"])
    check_storable(network)
    if "model" in job.given:
        job.run.config["model"] = model_settings(network)
    if source is not None and resume_from is None:
        reuse.copy_weights(
            source.network, network, task.network_shape[0] - source.task.network_shape[0]
        )
    return task, network
