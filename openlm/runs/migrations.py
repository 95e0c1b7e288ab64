"""What earlier releases stored, as this one would have stored it. tests/stored has samples.

A setting that an old recipe lacks needs no migration, since its default is the old behaviour.
"""

import re

from openlm.core.building import Settings

FORMAT = 2  # of ckpt files and run folders

_MOVED_CLASSES = {
    "openlm.objectives.Imitation": "openlm.learn.imitation.Imitation",
    "openlm.objectives.Reinforce": "openlm.learn.reinforce.Reinforce",
    "openlm.tasks.openxor.baselines.Random": "openlm.rollout.random.Random",
}
_REMOVED_EXPERIMENTS = ("sat_1", "sat_2", "sat_3", "sat_4", "sat_5")


def of_ckpt(description: Settings) -> Settings:
    if description.get("format") == 1:  # it knew one network, and two tasks of its own
        description = description | {
            "format": 2,
            "task_is_built_in": None if description.get("task") in ("openxor", "sat") else False,
            "network": "mlp",
            "network_is_built_in": True,
        }
    return description | {"recipe": of_settings(description.get("recipe") or {})}


def of_run(record: Settings) -> Settings:
    """A run.json of format 1 knew no fast paths, and no metric declared its scale."""
    return {"paths": [], "scales": {}} | record if record.get("format") == 1 else record


def of_settings(settings: Settings) -> Settings:
    """A run's config.yaml, or a ckpt's recipe."""
    return {
        key: group | {"_target_": _MOVED_CLASSES[group["_target_"]]}
        if isinstance(group, dict) and group.get("_target_") in _MOVED_CLASSES
        else group
        for key, group in settings.items()
    }


def of_command_line(arguments: list[str], users_experiments: list[str]) -> list[str]:
    """The one that began a run, when it resumes that run, which has the experiment's settings."""
    removed = [f"experiment={x}" for x in _REMOVED_EXPERIMENTS if x not in users_experiments]
    return [
        "task=mix" if text in removed else re.sub(r"^\+*mlp_depth=", "model.depth=", text)
        for text in arguments
    ]
