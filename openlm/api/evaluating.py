"""Answering and scoring the instances of any task from Python."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from openlm.configuration.answering import answering_job, build_runner, opened
from openlm.configuration.arguments import Keys, overrides_from
from openlm.configuration.job import Job, preset_of
from openlm.core.anytime import Answer, Anytime, Runner
from openlm.core.budget import MAX_FLIPS, Budget
from openlm.core.errors import InputError, check_int, check_number
from openlm.core.problem import Problem
from openlm.experiment.by_table import TableRunner
from openlm.experiment.solve import solve
from openlm.files.sources import Input
from openlm.problems.reading import adopted, records_of, starting_from
from openlm.runs import finding

if TYPE_CHECKING:  # `predict` loads no torch for a formula or a program within a limit
    import torch

    from openlm.core.solver import Solver
    from openlm.core.task import Task
    from openlm.runs.ckpt import TrainedPolicy


def predict(
    policy: TrainedPolicy | Task | str,
    instances: object = None,
    *,
    task: Task | str | None = None,
    solver: Solver | str | None = None,
    time_limit: float | None = None,
    max_flips: int | None = None,
    start: object = None,
    max_changes: int | None = None,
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
        solver: A solver, or the name of one, such as "probsat". By default it is the policy, and
            for a puzzle's own starts its beam.
        time_limit: The seconds for each instance of a search or routing task, or for a beam.
            Reading, setting up and compiling are not counted.
        max_flips: The most steps of each search, or for routes the parts to repair. Alone, it makes
            the result follow from the seed.
        start: The answer to improve within that limit: a line that this function has returned, a
            .sol file, the lists of routes, or a program's values, in order or by name.
        max_changes: The most whole variables of a program that may differ from the start.
        length: The size of the instances to generate.
        density: Their density, in the task's own unit.
        count: Their number.
        seed: Of the generated instances, and of the solver's randomness.
        device: "cpu", "cuda" or "cuda:N". By default, batches go to a GPU if there is one, and the
            few searches of a race to the CPU.
        settings: Any other keys of docs/settings.md, as `{"task.tries": 4}`. With a limit, a
            graph gets as few colours as are found, unless `task.colors` is set.

    Returns:
        A dictionary for each instance, which is its line of predictions.jsonl.
    """
    sizes = {"data.test_length": length, "data.test_density": density, "data.test_size": count}
    budget = _budget(time_limit, max_flips)
    overrides = overrides_from({"solver": solver, "task.max_changes": max_changes}, settings)
    job = _job(policy, task, instances, sizes, overrides, seed, device)
    if start is not None and (budget is None or job.settings["data"]["test_path"] is None):
        raise InputError("a start needs an instance of your own, and a time_limit or max_flips")
    job.has_budget = budget is not None
    with job.running(), opened(job) as given:
        if budget is not None:
            answers = _answers(job, build_runner(job, given), given, budget, start)
            return [answer.line for answer in answers]
        from openlm.configuration.evaluating import build_setup, build_test_set
        from openlm.experiment import score

        setup = build_setup(job, given)
        return score.predict(setup, build_test_set(job, setup, given))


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
    """Score a policy or another solver, and return the figures of metrics.json.

    It answers the instances just as `predict` does, whose arguments `policy`, `instances`, `task`,
    `solver`, `length`, `density`, `count`, `seed`, `device` and `settings` it has. With
    `time_limit` or `max_flips`, the metrics are over each instance's best answer alone.
    """
    from openlm.configuration.evaluating import build_setup, build_test_set
    from openlm.experiment import score

    sizes = {"data.test_length": length, "data.test_density": density, "data.test_size": count}
    budget = _budget(time_limit, max_flips)
    job = _job(
        policy, task, instances, sizes, overrides_from({"solver": solver}, settings), seed, device
    )
    job.has_budget = budget is not None
    with job.running(), opened(job) as given:
        setup = build_setup(job, given)
        if budget is not None:
            return score.score_answers(setup, _answers(job, setup, given, budget))
        return score.score(setup, build_test_set(job, setup, given))


def _budget(time_limit: float | None, max_flips: int | None) -> Budget | None:
    if time_limit is not None:
        check_number("time_limit", time_limit, 0)
    if max_flips is not None:
        check_int("max_flips", max_flips, 0, MAX_FLIPS)
    return None if time_limit is None and max_flips is None else Budget(time_limit, max_flips)


def _job(
    policy: TrainedPolicy | Task | str,
    task: Task | str | None,
    instances: object,
    sizes: Keys,
    overrides: Keys,
    seed: int,
    device: object,
) -> Job:
    is_path = isinstance(instances, str | Path)
    if instances is not None and not is_path and any(x is not None for x in sizes.values()):
        raise InputError(
            "length, density and count are for generated instances, not for given ones"
        )
    if instances is not None and "data.test_path" in overrides:
        raise InputError("give the instances or data.test_path, but not both")
    overrides = overrides_from(
        {**sizes, "data.test_path": instances if is_path else None}, overrides
    )
    named: Task | type[Task] | str
    if isinstance(policy, Problem | str):
        named = task or policy
        own, other = (x if isinstance(x, str) else x.name for x in (named, policy))
        if own != other:
            overrides = {"ckpt_path": finding.locate("bundled", policy), **overrides}
    else:
        from openlm.runs.ckpt import TrainedPolicy

        if not isinstance(policy, TrainedPolicy):
            kind = type(policy).__name__
            raise InputError(f"the policy must come from train or load_policy, not be a {kind}")
        if "ckpt_path" in overrides:
            raise InputError("give a trained policy or ckpt_path, but not both")
        named, overrides = task or type(policy.task), {**overrides, "ckpt_path": policy}
    if preset_of(named) is None and instances is None and "data.test_length" not in overrides:
        raise InputError("give the instances, or the length of those to generate")
    job = answering_job(named, overrides, seed, device)
    job.takes_task_of_policy = isinstance(named, type)
    if instances is not None and not is_path:
        job.given["instances"] = instances
        job.settings["data"]["test_path"] = "given"  # a setting for generating is then unused
    return job


def _answers(
    job: Job, runner: Runner, given: Input | None, budget: Budget, start: object = None
) -> Iterator[Answer]:
    """All instances are read first, so that no time limit counts it."""
    task = runner.task
    if budget.steps is not None and not isinstance(task, Anytime):
        raise InputError(f"task={task.name} makes no flips, so it takes no limit on them")
    if budget.steps is None and isinstance(task, Anytime):
        chosen = job.chosen_fields(type(task)).get("max_flips")
        budget = replace(budget, steps=cast(int | None, chosen))
    if isinstance(runner, TableRunner):
        records = (
            adopted(task, job.given["instances"])
            if given is None
            else records_of(task, given, True)
        )
    else:
        from openlm.configuration.evaluating import build_test_set
        from openlm.experiment.setup import Setup, records_in

        records = records_in(build_test_set(job, cast(Setup, runner), given))
    listed = list(records) if start is None else starting_from(task, records, start)
    return solve(runner, listed, budget)
