"""Training and evaluating any task from Python, with the commands' defaults and no Hydra."""

import copy
import dataclasses
import inspect
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from openlm.commands.job import Job, supervise
from openlm.configuration.composer import compose, options
from openlm.core.abilities import FileFormat, Record, Teacher, implements
from openlm.core.building import check_keys, class_path
from openlm.core.errors import InputError
from openlm.core.network import Network, takes
from openlm.core.objective import Objective
from openlm.core.registry import is_built_in
from openlm.core.solver import Solver
from openlm.core.task import Task
from openlm.evaluation.sets import GivenSet, InstanceSet, StoredSet
from openlm.runs import ckpt, devices, signals
from openlm.runs.ckpt import TrainedPolicy
from openlm.runs.folder import RunFolder


def train(
    task: Task | str,
    *,
    network: Network | type[Network] | str | None = None,
    objective: Objective | str | None = None,
    length: int | None = None,
    density: float | None = None,
    steps: int | None = None,
    batch_size: int | None = None,
    lr: float | None = None,
    seed: int = 0,
    init_from: TrainedPolicy | str | Path | None = None,
    device: str | torch.device = "auto",
    folder: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> TrainedPolicy:
    """A trained policy. Text picks an option of conf/, and `settings` holds any other keys.

    With a `folder`, the run is also validated, tested and saved there, as by `openlm train`.
    """
    from openlm.commands import train as command

    keys = {
        "model": network,
        "objective": objective,
        "data.length": length,
        "data.density": density,
        "data.batch_size": batch_size,
        "trainer.max_steps": steps,
        "optimizer.lr": lr,
        "init_from": init_from,
    }
    defaults: dict[str, Any] = {"logger": "csv"}
    if folder is None:
        defaults["trainer.limit_val_batches"] = 0
    if not _has_preset(task):
        if length is None and "data.length" not in (settings or {}):
            raise InputError("give the length of the instances to train on")
        remembers = isinstance(network, Network) and takes(network, "memory")
        defaults["objective"] = (
            "imitation"
            if implements(type(task), Teacher, "demonstrate") and not remembers
            else "reinforce"
        )
        defaults |= {
            "data.test_length": "${data.length}",
            "data.test_density": "${data.density}",
            "data.curve_lengths": [],
        }
    if isinstance(network, Network):
        keys["model"] = copy.deepcopy(network).requires_grad_().train()
    job = _job("train", task, defaults, keys, settings, seed, device)
    job.folder = None if folder is None else RunFolder(Path(folder).expanduser())

    def run(job: Job) -> TrainedPolicy:
        training = command.prepare(job)
        command.train(job, training)
        if job.folder is not None:
            return ckpt.load(job.folder.ckpt)
        module = training.module
        return TrainedPolicy(module.context.task, module.policy.cpu().eval().requires_grad_(False))

    with signals.borrowed(), torch.random.fork_rng(devices=[]):
        policy: TrainedPolicy = supervise(job, run)
    return policy


def evaluate(
    policy: TrainedPolicy | Task | str, instances: Any = None, **options: Any
) -> dict[str, Any]:
    """The figures of metrics.json. See `predict` for the arguments."""
    from openlm.commands.evaluate import figures

    def score(evaluation: Any, test_set: InstanceSet) -> dict[str, Any]:
        for _ in evaluation.run(test_set):
            pass
        return figures(evaluation)

    return dict(_evaluate(score, policy, instances, **options))


def predict(
    policy: TrainedPolicy | Task | str, instances: Any = None, **options: Any
) -> list[dict[str, Any]]:
    """The lines of predictions.jsonl.

    A task, or its name, stands for its bundled policy, or for none if there is a `solver`.
    `instances` are a path, a batch, or one or a list of the objects that the task takes, such as
    NetworkX graphs. Without them, `count` are generated at `length` and `density`. The other
    options are `task` (to run a policy on another one), `seed`, `device` and `settings`.
    """

    def lines(evaluation: Any, test_set: InstanceSet) -> list[dict[str, Any]]:
        return [line for solved in evaluation.run(test_set) for line in solved.lines()]

    return list(_evaluate(lines, policy, instances, **options))


def _evaluate(
    work: Any,
    policy: Any,
    instances: Any,
    *,
    task: Task | str | None = None,
    solver: Solver | str | None = None,
    length: int | None = None,
    density: float | None = None,
    count: int | None = None,
    seed: int = 0,
    device: str | torch.device = "auto",
    settings: Mapping[str, Any] | None = None,
) -> Any:
    from openlm.commands import evaluate as command

    if not isinstance(policy, TrainedPolicy | Task | str):
        raise InputError(
            f"the policy must come from train or load_policy, not be a {type(policy).__name__}"
        )
    trained = policy if isinstance(policy, TrainedPolicy) else None
    task = task or (policy.task if isinstance(policy, TrainedPolicy) else policy)
    if instances is None and length is None and not _has_preset(task):
        raise InputError("give the instances, or the length of those to generate")
    is_path = isinstance(instances, str | Path)
    keys = {
        "solver": solver,
        "data.test_length": length,
        "data.test_density": density,
        "data.test_size": count,
        "data.test_path": instances if is_path else None,
    }
    if instances is not None and not is_path and (length, density, count) != (None, None, None):
        raise InputError(
            "length, density and count are for generated instances, not for given ones"
        )
    defaults: dict[str, Any] = {"ckpt_path": "bundled", "data.curve_lengths": []}
    if not _has_preset(task):
        defaults |= {"data.length": "${data.test_length}", "data.density": "${data.test_density}"}
    job = _job("evaluate", task, defaults, keys, settings, seed, device)
    if trained is not None:
        job.given["policy"] = TrainedPolicy(trained.task, copy.deepcopy(trained.network).eval())
    if instances is not None and not is_path:
        job.given["data"] = job.settings["data"]["test_path"] = "given"

    def run(job: Job) -> Any:
        evaluation, data = command.prepare(job)
        given = None if data != "given" else _instance_set(evaluation.context.task, instances, seed)
        with command.precision(job, evaluation.device):
            return work(evaluation, given or data.test_set)

    return supervise(job, run)


def _instance_set(task: Any, instances: Any, seed: int) -> InstanceSet:
    if isinstance(instances, torch.Tensor) or dataclasses.is_dataclass(instances):
        found: InstanceSet = GivenSet(task, instances, seed)
    elif implements(type(task), FileFormat, "adopt"):
        adopted = map(task.adopt, instances if isinstance(instances, list | tuple) else [instances])
        found = StoredSet(
            task, (Record(str(n), one.size, one) for n, one in enumerate(adopted)), seed
        )
    else:
        raise InputError(
            f"task={task.name} takes a path or a batch, not a {type(instances).__name__}"
        )
    if not len(found):
        raise InputError("there are no instances")
    return found


def _has_preset(task: Any) -> bool:
    return isinstance(task, str) or (is_built_in(type(task)) and task.name in options("task"))


def _job(
    command: str,
    task: Any,
    defaults: dict[str, Any],
    arguments: dict[str, Any],
    overrides: Mapping[str, Any] | None,
    seed: int,
    device: Any,
) -> Job:
    if not isinstance(task, Task | str):
        raise InputError(f"the task must be a Task object or a name, not {task!r}")
    # An argument of None was not given, but a setting of None is a value.
    typed = {key: value for key, value in arguments.items() if value is not None}
    typed |= overrides or {}
    objects = Task | Network | Objective | Solver | TrainedPolicy | type
    given = {
        key: value for key, value in (typed | {"task": task}).items() if isinstance(value, objects)
    }
    if not isinstance(task, str):
        changes = {
            key.removeprefix("task."): value
            for key, value in typed.items()
            if key.startswith("task.")
        }
        check_keys(type(task), vars(task) | changes, "task")
        given["task"] = dataclasses.replace(task, **changes) if changes else task  # type: ignore[type-var]
        defaults = defaults | {"decoding": "sample" if task.samples_by_default else "greedy"}
    name = task if isinstance(task, str) else task.name if _has_preset(task) else None
    chosen: dict[str, Any] = {"task": name, "seed": seed}
    if device != "auto":
        place = devices.parse_device(device)
        chosen |= {
            "trainer.accelerator": place.type,
            "trainer.devices": [place.index] if place.type == "cuda" else 1,
        }
    settings = compose(
        command, defaults | chosen | {k: v for k, v in typed.items() if k not in given}
    )
    for group in given.keys() & {"task", "objective", "solver"}:
        settings[group] = _described(given[group])
    if isinstance(given.get("model"), type):
        settings["model"] = {
            key.removeprefix("model."): v for key, v in typed.items() if key.startswith("model.")
        }
    return Job(command, None, settings, copy.deepcopy(settings), list(typed), given)


def _described(instance: Any) -> dict[str, Any]:
    """An object's class and its constructor's plain arguments, as a group of settings."""
    names = inspect.signature(type(instance).__init__).parameters
    known = {key: value for key, value in vars(instance).items() if key in names}
    plain = {
        key: x
        for key, x in known.items()
        if isinstance(x, int | float | str | list | tuple | dict | None)
    }
    return {"_target_": class_path(type(instance)), **json.loads(json.dumps(plain, default=repr))}
