"""Warning of each setting that the user gave, and that nothing in this run reads."""

import logging
from collections.abc import Collection

from openlm.configuration.keys import GROUPS, TOP_LEVEL, TrainerKeys
from openlm.core.building import Settings
from openlm.core.objective import Objective
from openlm.core.settings import declarations
from openlm.core.solver import Solver
from openlm.core.task import Task
from openlm.core.usage import NETWORK_RUNS, Condition, Usage
from openlm.runs.folder import flatten
from openlm.runs.tracking import Tracking

log = logging.getLogger(__name__)


def warn_of_unused_settings(
    overridden_keys: Collection[str],
    settings: Settings,
    task: Task,
    method: Objective | Solver,
    data_class: type,
) -> None:
    """`method` is the objective of a training run, or the solver of an evaluation."""
    usage = _usage(settings, task, method)
    owners: dict[str, type] = {
        "": TOP_LEVEL["train" if usage.trains else "evaluate"],
        "task": type(task),
        "objective" if usage.trains else "solver": type(method),
        "data": data_class,
        "trainer": TrainerKeys,
        "logger": Tracking,
    }
    # Choosing a user's model imports its class, which evaluating its ckpt needs.
    imports_network = usage.runs_network and "_target_" in settings["model"]
    for key in overridden_keys:
        unmet = [one for one in _conditions(key, owners, task) if not one.holds(usage)]
        if unmet and not (key == "model" and imports_network):
            hint = f"; {unmet[0].hint}" if unmet[0].hint else ""
            log.warning(
                "%s changes nothing here: it is read only when %s%s", key, unmet[0].when, hint
            )
    if usage.reads_file("train") and usage.validates and not usage.reads_file("val"):
        log.warning("validation is on generated instances: set data.val_path to use your own")


def _conditions(key: str, owners: dict[str, type], task: Task) -> tuple[Condition, ...]:
    group, _, name = key.rpartition(".")
    if group in owners and name in declarations(owners[group]):
        return declarations(owners[group])[name].setting.used_only_when
    if group == "task" and name in task.policy_fields:
        return (NETWORK_RUNS,)
    return () if key == "trainer" else GROUPS.get(key.partition(".")[0], ())


def _usage(settings: Settings, task: Task, method: Objective | Solver) -> Usage:
    solver = method if isinstance(method, Solver) else None
    return Usage(
        values=flatten(settings | {"task": vars(task)}),
        trains=solver is None,
        may_use_teacher=isinstance(method, Objective) and method.uses_teacher is not False,
        may_use_rewards=isinstance(method, Objective) and method.uses_teacher is not True,
        runs_network=solver is None or solver.uses_policy,
        rolls_out=solver is None or solver.makes_rollouts,
        takes_steps=solver is None or solver.takes_search_steps,
        samples_operators=task.samples_operators,
        uses_density=task.uses_density,
    )
