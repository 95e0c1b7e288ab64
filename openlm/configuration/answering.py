"""Jobs that answer instances, and their runners. A formula or a program gets one without torch."""

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, cast

from openlm.configuration.arguments import Keys, make_job
from openlm.configuration.job import DATA_MODULE, Job, preset_of
from openlm.core.anytime import Runner, with_usual_fields
from openlm.core.building import locate
from openlm.core.errors import InputError
from openlm.core.problem import Problem
from openlm.experiment.by_table import TableRunner
from openlm.files.sources import Input
from openlm.problems.built_in import BUILT_IN
from openlm.problems.reading import open_input
from openlm.problems.tabled import Tabled
from openlm.runs import finding

if TYPE_CHECKING:
    from openlm.core.task import Task

# With any other setting, the task and its network run.
_KEYS_WITHOUT_TORCH = {
    "ckpt_path",
    "data.test_path",
    "task.chooser",
    "task.max_changes",
    "task.simplify",
    "task.tries",
}


def answering_job(
    task: "Task | type[Task] | str", overrides: Keys, seed: int, device: object
) -> Job:
    """As `openlm evaluate`, but with the bundled policy unless `ckpt_path` gives another."""
    defaults: dict[str, object] = {"ckpt_path": "bundled", "data.curve_lengths": [], "logger": None}
    if preset_of(task) is None:
        defaults |= {"data.length": "${data.test_length}", "data.density": "${data.test_density}"}
    return make_job("evaluate", task, defaults, overrides, seed, device)


def problem_class(job: Job) -> type[Problem]:
    """The class of the job's task, or the part of it that needs no torch."""
    if "task" not in job.given and job.run.folder is None:
        return built_in_class(job.choices["task"])
    from openlm.configuration.evaluating import task_class

    return task_class(job)


def built_in_class(name: str) -> type[Problem]:
    if name in BUILT_IN and (path := BUILT_IN[name].without_torch):
        return cast(type[Problem], locate(path))
    from openlm.core.task import TASKS

    return TASKS.find(name, built_in=True)


def opened(job: Job) -> AbstractContextManager[Input | None]:
    """The file of `data.test_path`, unless a DataModule of the user's is to read it."""
    path = job.settings["data"]["test_path"]
    if (
        path is None
        or "instances" in job.given
        or job.settings["data"].get("_target_") != DATA_MODULE
    ):
        return nullcontext()
    if path == "":
        raise InputError("data.test_path is empty: give a file or a folder")
    return open_input(problem_class(job), str(path))


def build_runner(job: Job, given: Input | None) -> Runner:
    """For `experiment.solve`. `given` is the file of the instances, if they are in one."""
    kind = problem_class(job)
    if issubclass(kind, Tabled) and _has_plain_settings(job):
        fields = job.chosen_fields(kind)
        task = with_usual_fields(kind(**fields), fields, is_generated=False, has_budget=True)
        runner, choice = TableRunner(task, job.settings["seed"]), job.settings["ckpt_path"]
        if choice == "bundled":
            return runner
        if choice and (with_table := runner.with_policy(finding.locate(choice, task))):
            return with_table
    from openlm.configuration.evaluating import build_setup

    return build_setup(job, given)


def _has_plain_settings(job: Job) -> bool:
    """A user's instances on the CPU, with no task, solver or policy that is an object."""
    return (
        set(job.overridden_keys) <= _KEYS_WITHOUT_TORCH
        and job.given.keys() <= {"instances"}
        and job.settings["data"]["test_path"] is not None
        and job.settings["trainer"]["accelerator"] in ("auto", "cpu")
    )
