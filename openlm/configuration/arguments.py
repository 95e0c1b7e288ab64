"""The one way to a job without Hydra, for `openlm solve`, `openlm tune` and the Python API."""

import copy
import inspect
import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from openlm.configuration.composer import OPTION_GROUPS, compose
from openlm.configuration.job import Job, preset_of
from openlm.core.building import Settings, check_keys, class_path
from openlm.core.problem import with_fields
from openlm.experiment.run import Run

if TYPE_CHECKING:
    from openlm.core.task import Task

Keys = Mapping[str, object]  # values by their dotted keys

_MAY_BE_OBJECTS = ("model", "objective", "solver", "init_from", "ckpt_path")


def overrides_from(arguments: Keys, settings: Keys | None) -> dict[str, object]:
    """An argument of None was not given, but a setting of None is a value."""
    return {key: x for key, x in arguments.items() if x is not None} | dict(settings or {})


def make_job(
    command: str,
    task: "Task | type[Task] | str",
    defaults: Keys,
    overrides: Keys,
    seed: int,
    device: object,
) -> Job:
    """The settings are those of conf/, then the `defaults`, and then the user's `overrides`.

    An override that is an object, such as a network, takes the place of its group of settings.
    """
    given = {
        key: value
        for key, value in overrides.items()
        if key in _MAY_BE_OBJECTS and not isinstance(value, str | Path | None)
    }
    values = {**defaults, "task": preset_of(task), "seed": seed, **_device_keys(device)}
    if not isinstance(task, str):
        values["decoding"] = "sample" if task.samples_by_default else "greedy"
        given["task"] = task
    if not isinstance(task, str | type):
        changes = _keys_of_group("task", overrides)
        check_keys(type(task), vars(task) | changes, "task")
        given["task"] = with_fields(task, **changes)
    values |= {key: value for key, value in overrides.items() if key not in given}
    settings = compose(command, values)
    for group in given.keys() & {"task", "objective", "solver"}:
        if not isinstance(given[group], type):
            settings[group] = _as_settings(given[group])
    if isinstance(given.get("model"), type):
        settings["model"] = _keys_of_group("model", overrides)
    choices = {k: x for k, x in values.items() if k in OPTION_GROUPS and isinstance(x, str)}
    run = Run(command, None, copy.deepcopy(settings))
    return Job(run, settings, list(overrides), given, choices=choices)


def _keys_of_group(group: str, keys: Keys) -> dict[str, object]:
    return {k.partition(".")[2]: x for k, x in keys.items() if k.startswith(f"{group}.")}


def _device_keys(name: object) -> Keys:
    if name in ("auto", "cpu"):
        return {"trainer.accelerator": name}
    from openlm.runs.devices import parse_device  # it needs torch

    device = parse_device(str(name))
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
