"""Fitting a task's preset to what the user has set. A key that the user typed is never changed."""

import logging
from pathlib import Path

from openlm.configuration.job import Job
from openlm.core.building import Settings
from openlm.core.objective import Objective
from openlm.core.problem import with_fields
from openlm.core.registry import is_built_in
from openlm.core.task import Task
from openlm.learn.ppo import PPO
from openlm.learn.reinforce import PolicyGradient
from openlm.runs import ckpt
from openlm.search import SearchTask

log = logging.getLogger(__name__)

# A policy gradient keeps every step, and PPO also makes them in the slow step loop.
_FLIPS_FOR_REINFORCE, _FLIPS_FOR_PPO, _LENGTH_FOR_GRADIENTS = 400, 200, 50


def fit_preset(job: Job, task: Task, objective: Objective, resume_from: Path | None) -> Task:
    """The task to train on. `job` gets any changes to its data.

    A run that is resumed keeps what it began with, which an earlier release may have chosen.
    """
    typed = set(job.overridden_keys)
    changes: Settings = {}
    if "data.length" in typed:
        changes["data.curriculum"] = None
    if _has_limits_for_evolution(task, typed) and isinstance(objective, PolicyGradient):
        flips = _FLIPS_FOR_PPO if isinstance(objective, PPO) else _FLIPS_FOR_REINFORCE
        changes |= {
            "task.train_flips": flips,
            "data.curriculum": None,
            "data.length": _LENGTH_FOR_GRADIENTS,
        }
    recipe = {} if resume_from is None else ckpt.read(resume_from)[ckpt.KEY]["recipe"]
    for key in sorted(changes.keys() - typed):
        group, name = key.split(".")
        value = recipe.get(group, {}).get(name, changes[key])
        if job.settings[group].get(name, value) != value:
            log.info(
                "To suit your other settings, %s is %s", key, "null" if value is None else value
            )
            job.settings[group][name] = job.run.config[group][name] = value
            task = with_fields(task, **{name: value}) if group == "task" else task
    return task


def _has_limits_for_evolution(task: Task, typed: set[str]) -> bool:
    """The presets of the graph tasks let a search grow with its instance."""
    is_preset = is_built_in(type(task)) and "task.train_flips_per_variable" not in typed
    return is_preset and isinstance(task, SearchTask) and task.train_flips is None
