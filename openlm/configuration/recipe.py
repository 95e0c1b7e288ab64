"""The settings that decide a run's weights, and whether two sets of settings mean the same."""

import inspect
from collections.abc import Mapping

from openlm.core.building import Settings, class_path
from openlm.core.network import Network
from openlm.networks.mlp import MLP
from openlm.runs.folder import flatten

_TRAINING_DATA = ("length", "density", "batch_size", "train_size", "train_path", "curriculum")
_TRAINING_LOOP = ("accumulate_grad_batches", "gradient_clip_val", "precision")
RESUMED_TRAINER_KEYS = (*_TRAINING_LOOP, "max_steps", "val_check_interval")


def recipe_of(recorded: Settings) -> Settings:
    keys = "seed", "task", "model", "objective", "optimizer", "init_from"
    recipe = {key: recorded.get(key) for key in keys}
    recipe["data"] = {key: recorded["data"].get(key) for key in _TRAINING_DATA}
    recipe["trainer"] = {key: recorded["trainer"][key] for key in _TRAINING_LOOP}
    return recipe


def differences(before: Settings, now: Settings, built: Mapping[str, object]) -> list[str]:
    """`built` has the objects that groups became. A key that is missing means its default.

    Class paths are compared by what they stand for, and the old ones are never imported.
    """
    old = flatten(before)
    new = flatten(now)
    for group, instance in built.items():
        kind = type(instance)
        target = f"{group}._target_"
        for one in list(inspect.signature(kind.__init__).parameters.values())[1:]:
            if isinstance(one.default, int | float | str):
                for side in (old, new):
                    side.setdefault(f"{group}.{one.name}", one.default)
        if old.get(target) == class_path(kind):
            old[target] = new.get(target)
    return [
        f"{key} was {old.get(key)} and is now {new.get(key)}"
        for key in sorted(old.keys() | new.keys())
        if old.get(key) != new.get(key)
    ]


def model_settings(network: Network) -> Settings:
    return (
        {} if type(network) is MLP else {"_target_": class_path(type(network))}
    ) | network.settings
