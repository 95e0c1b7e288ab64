"""From the arguments of a Python call to a job, with the defaults that the commands have."""

import copy
import inspect
import json
from collections.abc import Mapping

import torch

from openlm.configuration.composer import compose, options
from openlm.configuration.job import Job
from openlm.core.building import Settings, check_keys, class_path
from openlm.core.errors import InputError
from openlm.core.network import Network
from openlm.core.objective import Objective
from openlm.core.problem import with_fields
from openlm.core.registry import is_built_in
from openlm.core.solver import Solver
from openlm.core.task import Task
from openlm.experiment.run import Run
from openlm.runs import devices
from openlm.runs.ckpt import TrainedPolicy

Keys = Mapping[str, object]  # values by their dotted keys

_OBJECTS = Task | Network | Objective | Solver | TrainedPolicy | type


def preset_of(task: Task | str) -> str | None:
    """The name of the task's file in conf/task. A user's own task has none."""
    if not isinstance(task, Task | str):
        raise InputError(f"the task must be a Task object or a name, not {task!r}")
    if isinstance(task, str):
        return task
    return task.name if is_built_in(type(task)) and task.name in options("task") else None


def overrides_from(arguments: Keys, settings: Keys | None) -> dict[str, object]:
    """An argument of None was not given, but a setting of None is a value."""
    return {key: x for key, x in arguments.items() if x is not None} | dict(settings or {})


def make_job(
    command: str,
    task: Task | str,
    defaults: Keys,
    overrides: Keys,
    seed: int,
    device: str | torch.device,
) -> Job:
    """The settings are those of conf/, then the `defaults`, and then the user's `overrides`.

    An override that is an object, such as a network, takes the place of its group of settings.
    """
    given: dict[str, object] = {k: x for k, x in overrides.items() if isinstance(x, _OBJECTS)}
    values = {**defaults, "task": preset_of(task), "seed": seed, **_device_keys(device)}
    if isinstance(task, Task):
        changes = _keys_of_group("task", overrides)
        check_keys(type(task), vars(task) | changes, "task")
        given["task"] = with_fields(task, **changes)
        values["decoding"] = "sample" if task.samples_by_default else "greedy"
    settings = compose(command, values | {k: x for k, x in overrides.items() if k not in given})
    for group in given.keys() & {"task", "objective", "solver"}:
        settings[group] = _as_settings(given[group])
    if isinstance(given.get("model"), type):
        settings["model"] = _keys_of_group("model", overrides)
    return Job(Run(command, None, copy.deepcopy(settings)), settings, list(overrides), given)


def _keys_of_group(group: str, keys: Keys) -> dict[str, object]:
    return {k.partition(".")[2]: x for k, x in keys.items() if k.startswith(f"{group}.")}


def _device_keys(name: str | torch.device) -> Keys:
    if name == "auto":
        return {}
    device = devices.parse_device(name)
    numbers = [device.index] if device.type == "cuda" else 1
    return {"trainer.accelerator": device.type, "trainer.devices": numbers}


def _as_settings(instance: object) -> Settings:
    """An object's class and its constructor's plain arguments, as a group of settings."""
    names = inspect.signature(type(instance).__init__).parameters
    plain = {
        key: value
        for key, value in vars(instance).items()
        if key in names and isinstance(value, int | float | str | list | tuple | dict | None)
    }
    return {"_target_": class_path(type(instance)), **json.loads(json.dumps(plain, default=repr))}
