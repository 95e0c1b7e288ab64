"""Naming every typed setting that the chosen task, objective or solver does not read."""

import logging
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from typing import Any

from openlm.core.objective import Objective
from openlm.core.solver import Solver
from openlm.core.task import Task

log = logging.getLogger(__name__)

Rule = tuple[Collection[str], str]  # patterns of keys, and why they change nothing

EVALUATION_TRAINER_KEYS = ("accelerator", "devices", "precision", "enable_progress_bar")

# The conditions that a task may name in `read_only_when`.
_UNLESS = {
    "training": "it is for training",
    "teaching": "it is for an objective that learns from a teacher",
    "exploring": "it is for an objective that learns from rewards",
    "generating": "it is for generated instances",
    "generating for training": "it is for generated training instances",
    "reading": "it is for instances from files",
    "never": "this task does not read it",
}


def warn_of_unread(
    typed: Collection[str],
    settings: dict[str, Any],
    task: Task[Any, Any],
    chosen: Objective | Solver,
) -> None:
    rules = (
        _training(settings, task, chosen)
        if isinstance(chosen, Objective)
        else _evaluation(settings, task, chosen)
    )
    listed = [*rules, *_shared(settings, task)]
    for key in typed:
        reasons = (
            why for patterns, why in listed if any(fnmatchcase(key, one) for one in patterns)
        )
        if reason := next(reasons, None):
            log.warning("%s changes nothing here: %s", key, reason)


def _for_task(task: Task[Any, Any], holding: dict[str, Any]) -> Iterator[Rule]:
    for key, condition in task.read_only_when.items():
        if not holding.get(condition):
            yield [key], _UNLESS[condition]


def _shared(settings: dict[str, Any], task: Task[Any, Any]) -> Iterator[Rule]:
    if settings["logger"].get("kind") == "csv":
        yield [f"logger.{key}" for key in settings["logger"] if key != "kind"], "it is for W&B"
    yield from ((keys, reason) for reason, keys in task.unread_keys().items())
    for key, other in task.overridden_by.items():
        if getattr(task, other) is not None:
            yield [f"task.{key}"], f"task.{other} is set"
    if settings["data"].get("test_path") is not None:
        yield ["data.test_size", "data.test_length"], "data.test_path gives the test set"
        if not settings["data"].get("curve_lengths") or "solver" in settings:
            yield ["data.test_density", "data.test_seed"], "data.test_path gives the test set"


def _training(
    settings: dict[str, Any], task: Task[Any, Any], objective: Objective
) -> Iterator[Rule]:
    data = settings["data"]
    validates = settings["trainer"]["limit_val_batches"] != 0
    stored = {split: data.get(f"{split}_path") is not None for split in ("train", "val", "test")}
    if stored["train"]:
        yield ["data.train_size", "data.curriculum"], "data.train_path gives the training set"
        if validates and not stored["val"]:
            log.warning("validation is on generated instances: set data.val_path to use your own")
    if not validates:
        yield (
            ["data.val_*", "trainer.val_check_interval", "val_target"],
            "trainer.limit_val_batches is 0",
        )
    if stored["val"]:
        yield ["data.val_size"], "data.val_path gives the validation set"
    if stored["val"] or not validates:
        if stored["train"]:
            yield (
                ["data.length", "data.density"],
                "no instance is generated for training or validation",
            )
        elif data.get("curriculum"):
            yield ["data.length"], "data.curriculum gives the lengths"
    if not data.get("curve_lengths"):
        yield ["data.curve_size"], "data.curve_lengths is empty"
    yield from _for_task(
        task,
        {
            "training": True,
            "teaching": objective.uses_teacher is not False,
            "exploring": objective.uses_teacher is not True,
            "generating": not all(stored.values()) or data.get("curve_lengths"),
            "generating for training": not stored["train"],
            "reading": any(stored.values()),
        },
    )


def _evaluation(settings: dict[str, Any], task: Task[Any, Any], solver: Solver) -> Iterator[Rule]:
    for name in ("length", "density"):
        yield [f"data.{name}"], f"it is for training; did you mean data.test_{name}?"
    yield (
        [f"data.{key}" for key in settings["data"] if not key.startswith(("test_", "_"))],
        _UNLESS["training"],
    )
    yield (
        [f"trainer.{key}" for key in settings["trainer"] if key not in EVALUATION_TRAINER_KEYS],
        _UNLESS["training"],
    )
    yield ["objective", "objective.*", "optimizer.*"], _UNLESS["training"]
    if solver.uses_policy:  # choosing a user's model imports its class, which its ckpt needs
        yield (
            ["model.*", "mlp_depth", *["model"] * ("_target_" not in settings["model"])],
            "the ckpt gives the network",
        )
    else:
        keys = [
            "ckpt_path",
            "decoding",
            "model",
            "model.*",
            "mlp_depth",
            "trainer.precision",
            "compile",
        ]
        if not solver.has_fast_paths:
            keys += ["rollout", "cuda_paths"]
        keys += [
            f"task.{field}" for field in task.policy_fields if field not in task.instance_fields
        ]
        yield keys, f"solver={solver.label} runs no network"
    yield solver.ignores, f"solver={solver.label} does not read it"
    stored = settings["data"].get("test_path") is not None
    yield from _for_task(task, {"generating": not stored, "reading": stored})
