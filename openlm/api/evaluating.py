"""Answering and scoring the instances of any task from Python."""

import copy
import dataclasses
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import torch

from openlm.api.arguments import Keys, make_job, overrides_from, preset_of
from openlm.configuration.evaluating import build_setup, build_test_set
from openlm.configuration.job import Job
from openlm.core.abilities import FileFormat, Record, beams_by_default
from openlm.core.anytime import line_of
from openlm.core.budget import Budget
from openlm.core.errors import InputError, check_int, check_number
from openlm.core.overrides import defining_class, is_overridden
from openlm.core.problem import TASKS, fields_of, with_fields
from openlm.core.registry import is_built_in
from openlm.core.solver import Solver
from openlm.core.task import Task
from openlm.evaluation.sets import GivenSet, InstanceSet, StoredSet
from openlm.experiment import score
from openlm.experiment.setup import Setup
from openlm.experiment.solve import (
    Answer,
    records_in,
    score_answers,
    solve,
    strategy_of,
    with_policy_for,
)
from openlm.runs.ckpt import TrainedPolicy
from openlm.search.problems import MAX_FLIPS

T = TypeVar("T")


def predict(
    policy: TrainedPolicy | Task | str,
    instances: object = None,
    *,
    task: Task | str | None = None,
    solver: Solver | str | None = None,
    time_limit: float | None = None,
    max_flips: int | None = None,
    length: int | None = None,
    density: float | None = None,
    count: int | None = None,
    seed: int = 0,
    device: str | torch.device = "auto",
    settings: Keys | None = None,
) -> list[dict[str, Any]]:
    """Answer some instances.

    Without `time_limit` and `max_flips`, this is `openlm evaluate`: the instances are solved in
    batches, with the task's own tries and limits. With either, it is `openlm solve`: a few searches
    race on each instance in turn, and its best answer is returned.

    Args:
        policy: What `train` or `load_policy` returned. A task or its name stands for that task's
            bundled policy, or for no policy if the `solver` needs none.
        instances: A file or a folder, a batch, or one or a list of the objects that the task
            takes, such as NetworkX graphs. Without them, instances are generated.
        task: The task to solve, if it is not the one that the policy was trained on.
        solver: A solver, or the name of one, such as "probsat". By default the policy runs alone.
        time_limit: The seconds for each instance of a search task, or for a beam, which is then
            the default for a puzzle. Reading and compiling are not counted.
        max_flips: The most steps of each search. Alone, it makes the result follow from the seed.
        length: The size of the instances to generate.
        density: Their density, in the task's own unit.
        count: Their number.
        seed: Of the generated instances, and of the solver's randomness.
        device: "cpu", "cuda" or "cuda:N". By default, batches go to a GPU if there is one, and the
            few searches of a race to the CPU.
        settings: Any other keys of docs/settings.md, as `{"task.tries": 4}`. With a limit,
            `{"task.colors": None}` asks for as few colours as can be found.

    Returns:
        A dictionary for each instance, which is its line of predictions.jsonl.
    """
    request = _Request(**locals())
    return request.carry_out(in_batches=score.predict, within_budget=_lines_of)


def evaluate(
    policy: TrainedPolicy | Task | str,
    instances: object = None,
    *,
    task: Task | str | None = None,
    solver: Solver | str | None = None,
    time_limit: float | None = None,
    max_flips: int | None = None,
    length: int | None = None,
    density: float | None = None,
    count: int | None = None,
    seed: int = 0,
    device: str | torch.device = "auto",
    settings: Keys | None = None,
) -> dict[str, Any]:
    """Score a policy or another solver. It answers the instances just as `predict` does.

    Args:
        policy: A trained policy, or a task or its name for that task's bundled one.
        instances: A file or a folder, a batch, or objects such as graphs. None generates them.
        task: The task to solve, if it is not the one that the policy was trained on.
        solver: A solver, or the name of one. By default the policy runs alone.
        time_limit: The seconds for each instance of a search task, or for a beam. With this or
            `max_flips`, the metrics are over each instance's best answer, not all its tries.
        max_flips: The most steps of each search.
        length: The size of the instances to generate.
        density: Their density, in the task's own unit.
        count: Their number.
        seed: Of the generated instances, and of the solver's randomness.
        device: "cpu", "cuda" or "cuda:N".
        settings: Any other keys of docs/settings.md.

    Returns:
        The figures of metrics.json, such as "test/solved_rate".
    """
    request = _Request(**locals())
    return request.carry_out(in_batches=score.score, within_budget=score_answers)


@dataclass(frozen=True)
class _Request:
    """The arguments that `predict` and `evaluate` share."""

    policy: TrainedPolicy | Task | str
    instances: object
    task: Task | str | None
    solver: Solver | str | None
    time_limit: float | None
    max_flips: int | None
    length: int | None
    density: float | None
    count: int | None
    seed: int
    device: str | torch.device
    settings: Keys | None

    def carry_out(
        self,
        in_batches: Callable[[Setup, InstanceSet], T],
        within_budget: Callable[[Setup, Iterator[Answer]], T],
    ) -> T:
        def work(job: Job) -> T:
            setup = build_setup(job)
            if not self._has_budget:
                instances = self._instance_set(job, setup.task, setup)
                return in_batches(with_policy_for(setup, instances), instances)
            strategy = strategy_of(setup.task, setup.solver)
            chosen = self._chosen_fields(job)
            defaults = {k: x for k, x in strategy.task_defaults.items() if k not in chosen}
            setup = replace(setup, task=with_fields(setup.task, **defaults))
            records = records_in(
                self._instance_set(job, strategy.for_generating(setup.task), setup), strategy
            )
            steps = self.max_flips
            if steps is None and "max_flips" in chosen:
                steps = vars(setup.task)["max_flips"]
            budget = Budget(self.time_limit, steps)
            return within_budget(setup, solve(setup, records, budget, job.settings["seed"]))

        self._check()
        return self._job().carry_out(work)

    @property
    def _has_budget(self) -> bool:
        return self.time_limit is not None or self.max_flips is not None

    @property
    def _is_path(self) -> bool:
        return isinstance(self.instances, str | Path)

    @property
    def _named_task(self) -> Task | str | None:
        """The task that the caller gave, and did not leave to a trained policy."""
        return self.task or (None if isinstance(self.policy, TrainedPolicy) else self.policy)

    def _check(self) -> None:
        if not isinstance(self.policy, TrainedPolicy | Task | str):
            kind = type(self.policy).__name__
            raise InputError(f"the policy must come from train or load_policy, not be a {kind}")
        sizes = self.length, self.density, self.count
        if self.instances is not None and not self._is_path and sizes != (None, None, None):
            raise InputError(
                "length, density and count are for generated instances, not for given ones"
            )
        if self.time_limit is not None:
            check_number("time_limit", self.time_limit, 0)
        if self.max_flips is not None:
            check_int("max_flips", self.max_flips, 0, MAX_FLIPS)

    def _job(self) -> Job:
        trained = self.policy if isinstance(self.policy, TrainedPolicy) else None
        task = self._named_task or (trained.task if trained else "")
        defaults: dict[str, object] = {"ckpt_path": "bundled", "data.curve_lengths": []}
        if preset_of(task) is None:
            if self.instances is None and self.length is None:
                raise InputError("give the instances, or the length of those to generate")
            defaults["data.length"] = "${data.test_length}"
            defaults["data.density"] = "${data.test_density}"
        if self._has_budget and self._beams_by_default(task):
            defaults["solver"] = "beam"
        elif self._has_budget and self.solver != "beam":
            defaults["trainer.accelerator"] = "cpu"  # a few searches would give a GPU no work
        arguments = {
            "solver": self.solver,
            "data.test_length": self.length,
            "data.test_density": self.density,
            "data.test_size": self.count,
            "data.test_path": self.instances if self._is_path else None,
        }
        overrides = overrides_from(arguments, self.settings)
        job = make_job("evaluate", task, defaults, overrides, self.seed, self.device)
        if trained is not None:  # a copy, since it moves to the device
            job.given["policy"] = TrainedPolicy(trained.task, copy.deepcopy(trained.network).eval())
        if self.instances is not None and not self._is_path:
            # No file is opened. With a path, a setting for generating gets its warning as unused.
            job.settings["data"]["test_path"] = "given"
        return job

    @staticmethod
    def _beams_by_default(task: Task | str) -> bool:
        if isinstance(task, Task):
            return beams_by_default(type(task))
        return task in TASKS.built_in_names() and beams_by_default(TASKS.find(task, built_in=True))

    def _chosen_fields(self, job: Job) -> set[str]:
        """The task's fields that the caller has set, which a strategy's defaults leave alone."""
        chosen = {
            key.removeprefix("task.") for key in job.overridden_keys if key.startswith("task.")
        }
        if isinstance(task := self._named_task, Task):
            chosen |= {name for name, x in fields_of(task).items() if getattr(task, name) != x}
        return chosen

    def _instance_set(self, job: Job, task: Task, setup: Setup) -> InstanceSet:
        if self.instances is None or self._is_path:
            return build_test_set(job, task, setup.solver.uses_policy)
        found = _set_of_objects(task, self.instances, self.seed)
        if not len(found):
            raise InputError("there are no instances")
        return found


def _set_of_objects(task: Task, instances: object, seed: int) -> InstanceSet:
    """A batch as the task makes them, or the objects of another library that the task adopts."""
    if _is_batch(task, instances):
        return GivenSet(task, instances, seed)
    if not isinstance(task, FileFormat) or not is_overridden(type(task), FileFormat, "adopt"):
        kind = type(instances).__name__
        raise InputError(f"task={task.name} takes a path or a batch, not a {kind}")
    adopted = map(task.adopt, instances if isinstance(instances, list | tuple) else [instances])
    records = (Record(str(n), getattr(one, "size", 1), one) for n, one in enumerate(adopted))
    return StoredSet(task, records, seed)


def _is_batch(task: Task, instances: object) -> bool:
    """A built-in task says what its batches are. A user's are tensors, or dataclasses of them."""
    owner = defining_class(type(task), "generate")
    if owner is not None and is_built_in(owner):
        return isinstance(
            instances, inspect.get_annotations(task.generate, eval_str=True)["return"]
        )
    return isinstance(instances, torch.Tensor) or dataclasses.is_dataclass(instances)


def _lines_of(setup: Setup, answers: Iterator[Answer]) -> list[dict[str, Any]]:
    return [line_of(answer.name, answer.result) for answer in answers]
