"""Fitting a task's preset to what the user has set, and to a run that is resumed.

Only settings that the user has left to the preset are ever changed.
"""

import copy
import inspect
import logging
from collections.abc import Collection
from pathlib import Path
from typing import cast

from openlm.configuration.composer import compose, keys_of_file, options
from openlm.configuration.job import Job
from openlm.configuration.recipe import RESUMED_TRAINER_KEYS
from openlm.core.abilities import Description
from openlm.core.building import Settings, target_of
from openlm.core.encoding import encodes
from openlm.core.network import Network
from openlm.core.objective import Objective
from openlm.core.problem import with_fields
from openlm.core.registry import is_built_in
from openlm.core.task import Task
from openlm.learn.cmaes import CMAES
from openlm.learn.es import Evolution
from openlm.learn.ppo import PPO
from openlm.learn.preference import Preference
from openlm.learn.reinforce import PolicyGradient
from openlm.networks.mlp import MLP
from openlm.runs import ckpt, finding
from openlm.runs.folder import RunFolder, flatten
from openlm.search import SearchTask

log = logging.getLogger(__name__)

_GROUPS = ("task", "model", "objective", "optimizer", "data")
# A policy gradient keeps every step, and some also make them in the slow step loop.
_FLIPS_FOR_REINFORCE, _FLIPS_FOR_PPO, _LENGTH_FOR_GRADIENTS = 400, 200, 50


def settle_recipe(job: Job, resume_from: Path | None) -> None:
    """Before anything is built from the job's settings."""
    picked = {group: x for group, x in job.choices.items() if x in options(group)}
    experiment = picked.pop("experiment", None)
    usual = compose("train", picked)
    is_open = experiment in (None, "optuna")
    if is_open and (suited := _experiment_for_policy(job, picked.get("task"), resume_from)):
        experiment = suited
        source = compose("train", {**picked, "experiment": experiment})
        typed = job.users_keys - picked.keys()
        _take(job, usual, source, [*typed, *job.given])
        # As under Hydra, an experiment's key wins over that of a model's file.
        if "model.depth" in keys_of_file("experiment", experiment) - {*job.overridden_keys}:
            job.settings["model"]["depth"] = job.run.config["model"]["depth"] = source["model"][
                "depth"
            ]
        usual = source
    if experiment is not None and "model.depth" in keys_of_file("experiment", experiment):
        _drop_depth(job)
    if resume_from is not None:
        typed = job.users_keys - {"task"}
        before = flatten(job.settings)
        _take(job, usual, _settings_of_run(job, resume_from), [*typed, *job.given])
        if taken := [key for key, x in flatten(job.settings).items() if before.get(key) != x]:
            log.info("These settings are the run's: %s", ", ".join(taken))


def _experiment_for_policy(job: Job, task: str | None, resume_from: Path | None) -> str | None:
    """The recipe for a policy of another kind than the one that the task's preset trains."""
    if task and f"{task}_mlp" in options("experiment") and _is_no_table(job, task, resume_from):
        name, preset = f"{task}_mlp", "a table"
    elif f"{task}_encoder" in options("experiment") and _has_encoder(job):
        name, preset = f"{task}_encoder", "on the state"
    else:
        return None
    log.info("task=%s trains %s, so for your policy the rest is experiment=%s", task, preset, name)
    return name


def _has_encoder(job: Job) -> bool:
    return encodes(job.given.get("model") or target_of(Network, job.settings, "model", MLP)[0])


def _is_no_table(job: Job, task: str, resume_from: Path | None) -> bool:
    """Whether the user's network, features or objective do not suit a table's recipe."""
    settings, preset = job.settings, compose("train", {"task": task})
    objective, base = job.given.get("objective"), cast(type, Objective)
    kind = type(objective) if objective else target_of(base, settings, "objective")[0]
    source = cast(ckpt.TrainedPolicy | None, job.given.get("init_from"))
    if source is None and settings["init_from"] is not None:
        source = ckpt.load(resume_from or finding.locate(str(settings["init_from"]), task))
    return (
        settings["task"].get("features") != preset["task"]["features"]
        or "model" in job.given
        or not isinstance(settings["model"], dict)
        or settings["model"].keys() != preset["model"].keys()
        or settings["model"]["_target_"] != preset["model"]["_target_"]
        or not issubclass(kind, Evolution | CMAES)
        or not settings["objective"].keys() <= {"_target_", *inspect.signature(kind).parameters}
        or (source is not None and source.network.name != "terms")
    )


def _drop_depth(job: Job) -> None:
    """An experiment sets the depth of any network. One that has none goes without."""
    given = job.given.get("model")
    kind: type[object] = target_of(Network, job.settings, "model", MLP)[0]
    kind = given if isinstance(given, type) else kind
    if (
        "depth" not in inspect.signature(kind.__init__).parameters
        and "model.depth" not in job.overridden_keys
    ):
        for settings in (job.settings, job.run.config):
            settings["model"].pop("depth", None)


def _settings_of_run(job: Job, path: Path) -> Settings:
    """Nothing stored may name code to import, so a class must be a preset's or the job's."""
    folder, recipe = RunFolder(path.parent.parent), ckpt.read(path)[ckpt.KEY]["recipe"]
    stored = folder.config() if folder.ckpt.parent == path.parent else {}
    for key, value in recipe.items():
        is_partial = key in ("data", "trainer")
        stored[key] = stored.get(key, job.settings[key]) | value if is_partial else value
    for group in ("task", "model", "objective", "data"):
        known = [job.settings, *(compose("train", {group: x}) for x in options(group))]
        target = stored.get(group, {}).get("_target_")
        if target not in [one[group].get("_target_") for one in known]:
            return {}
    is_same_task = stored.get("task", {}).get("_target_") == job.settings["task"].get("_target_")
    return stored if is_same_task or "task" not in job.overridden_keys else {}


def _take(job: Job, usual: Settings, source: Settings, typed: Collection[str]) -> None:
    """Give each setting that is neither `typed` nor other than `usual` the value in `source`."""

    def rebased(now: Settings, usual: Settings, source: Settings, prefix: str) -> Settings:
        result = dict(source)
        for key, value in now.items():
            trio = value, usual.get(key, ()), source.get(key, ())
            if prefix + key not in typed and all(isinstance(one, dict) for one in trio):
                is_users_class = value.get("_target_") not in (
                    trio[1].get("_target_"),
                    trio[2].get("_target_"),
                )
                result[key] = value if is_users_class else rebased(*trio, f"{prefix}{key}.")
            elif prefix + key in typed or key not in usual or usual[key] != value:
                result[key] = value
        return result

    if not source:
        return
    for settings in (job.settings, job.run.config):
        taken = {
            key: source[key] for key in (*_GROUPS, "seed", "decoding", "init_from") if key in source
        }
        loop = {key: x for key, x in source["trainer"].items() if key in RESUMED_TRAINER_KEYS}
        taken["trainer"] = settings["trainer"] | loop
        settings.update(copy.deepcopy(rebased(settings, usual, taken, "")))


def fit_limits(job: Job, task: Task, objective: Objective) -> Task:
    """The task for a new run to train on. `job` gets any changes to its other settings."""
    typed = set(job.overridden_keys)
    changes: Settings = {"data.curriculum": None} if "data.length" in typed else {}
    # The presets of the graph tasks let a search grow with its instance, which suits evolution.
    is_preset = is_built_in(type(task)) and "task.train_flips_per_variable" not in typed
    grows = is_preset and isinstance(task, SearchTask) and task.train_flips is None
    if grows and isinstance(objective, PolicyGradient):
        changes |= {
            "task.train_flips": _FLIPS_FOR_PPO
            if isinstance(objective, PPO | Preference)
            else _FLIPS_FOR_REINFORCE,
            "data.curriculum": None,
            "data.length": _LENGTH_FOR_GRADIENTS,
        }
    is_blind = isinstance(task, Description) and task.has_description  # PPO's critic, that is
    if (
        is_blind
        and isinstance(objective, PPO)
        and objective.tries == 1
        and "objective" not in job.given
    ):
        changes |= {"objective.tries": 16, "objective.gae_lambda": 1.0}
    for key in sorted(changes.keys() - typed):
        (group, name), value = key.split("."), changes[key]
        if job.settings[group].get(name, value) != value:
            log.info(
                "To suit your other settings, %s is %s", key, "null" if value is None else value
            )
            job.settings[group][name] = job.run.config[group][name] = value
            task = with_fields(task, **{name: value}) if group == "task" else task
    return task
