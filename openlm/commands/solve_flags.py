"""From the flags that `openlm solve` and `openlm tune` share to a job."""

import re
from argparse import Namespace
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, cast

from openlm.configuration.answering import answering_job, built_in_class
from openlm.configuration.arguments import overrides_from
from openlm.configuration.job import Job
from openlm.core.abilities import FileFormat, Variants
from openlm.core.anytime import Anytime
from openlm.core.building import locate
from openlm.core.errors import InputError, check_choice, check_int, check_number
from openlm.core.problem import Problem, fields_of
from openlm.core.registry import is_built_in
from openlm.core.settings import declarations
from openlm.files.graph_settings import FORMATS, GraphSettings
from openlm.files.sources import Input
from openlm.problems.built_in import BUILT_IN, WITH_VARIANTS
from openlm.problems.detection import has_no_keywords, tasks_for, variant_in
from openlm.problems.reading import Records
from openlm.runs import finding

if TYPE_CHECKING:
    from openlm.core.task import Task

_GRAPH_FLAGS = set(declarations(GraphSettings))
# Each sets the task's field of the same name.
_FIELD_FLAGS = {field for one in BUILT_IN.values() for field in one.fields} | _GRAPH_FLAGS


def check_shared_flags(args: Namespace) -> None:
    """Those that can be checked before any file is opened. It also imports the user's modules."""
    check_int("--seed", args.seed or 0, 0, 2**256)
    if args.time_limit is not None:
        check_number("--time-limit", args.time_limit, 0)
    if args.format is not None:
        check_choice("--format", args.format, FORMATS)
    for module in args.imports:
        locate(module)


def named_task(args: Namespace) -> "type[Task] | str | None":
    """--task is a registered name, a class's path, or a module that defines a task of its name."""
    name: str | None = args.task
    if name is None and args.imports and (own := _users_task_of(args)) is not None:
        return own
    if name in BUILT_IN and _has_module_for(name):
        locate(name)
    elif name is None or (name in BUILT_IN and not args.imports):
        return name
    from openlm.core.task import TASKS, Task

    if "." in name:
        kind = locate(name)
        if not (isinstance(kind, type) and issubclass(kind, Task)):
            raise InputError(f"--task must name a Task class, not {name}")
        return kind
    try:
        return TASKS.find(name)
    except InputError:
        if not name.isidentifier() or find_spec(name) is None:
            raise
    locate(name)
    return TASKS.find(name)


def _has_module_for(name: str) -> bool:
    """Whether the user has a task of a built-in one's name. No other module of that name is run."""
    origin = getattr(find_spec(name), "origin", None)
    if origin is None or not origin.endswith(".py"):
        return False
    return bool(re.search(rf"\bname\b.*= *[\"']{name}[\"']".encode(), Path(origin).read_bytes()))


def class_of(task: "type[Task] | str") -> type[Problem]:
    return built_in_class(task) if isinstance(task, str) else task


def task_told_by(given: Input, args: Namespace, searches_only: bool = False) -> str:
    """The built-in task that the file, the flags or the ckpt tell."""
    fields = _fields(args).keys()
    if fields <= set(BUILT_IN[WITH_VARIANTS].fields):
        may_be_starts = not fields and has_no_keywords(given)
        puzzle = cast(type[Variants], built_in_class(WITH_VARIANTS)) if may_be_starts else None
        if fields or (
            puzzle and (_task_of(args.ckpt) == WITH_VARIANTS or variant_in(puzzle, given))
        ):
            return WITH_VARIANTS
    told_format = FORMATS.get(args.format or (args.columns and "edges"))
    fitting = tasks_for(given, fields - _GRAPH_FLAGS, told_format)
    if len(fitting) > 1 and (trained_on := _task_of(args.ckpt)) in fitting:
        return str(trained_on)
    if searches_only:
        fitting = [x for x in fitting if issubclass(built_in_class(x), Anytime)] or fitting
    if len(fitting) > 1:
        names = " or ".join(f"--task {name}" for name in fitting)
        raise InputError(f"{given.name} could be for several tasks: add {names}")
    return fitting[0]


def job_of(
    task: "type[Task] | str", args: Namespace, solver: object = None, device: str = "cpu"
) -> Job:
    fields = _fields(args)
    for flag in fields.keys() - fields_of(class_of(task)):
        raise not_for(flag, task, args.file)
    named = {"data.test_path": args.file, "ckpt_path": args.ckpt, "solver": solver}
    overrides = overrides_from(named, {f"task.{name}": x for name, x in fields.items()})
    job = answering_job(task, overrides, args.seed or 0, device)
    job.takes_task_of_policy = True
    # The command itself warns of a --ckpt that nothing reads, under that name.
    job.overridden_keys = [key for key in job.overridden_keys if key != "ckpt_path"]
    return job


def not_for(flag: str, task: "type[Task] | str", file: Path) -> InputError:
    name = f"--{flag.replace('_', '-')}"
    return InputError(f"{name} is not for task={class_of(task).name}, which {file} is for")


def inputs_of(args: Namespace, records: Records) -> list[Path | str | None]:
    ckpts = [*finding.BUNDLED.iterdir(), args.ckpt]
    if args.ckpt in ("latest", "best"):
        ckpts = [finding.locate(args.ckpt, records.task)]
    return [*records.files, *ckpts, *map(str, _fields(args).values())]


def _fields(args: Namespace) -> Mapping[str, object]:
    return {flag: x for flag, x in vars(args).items() if flag in _FIELD_FLAGS and x is not None}


def _task_of(choice: str | None) -> str | None:
    """Only a ckpt file can tell, since the other choices need the task to be found."""
    if choice is None or choice in ("bundled", "latest", "best"):
        return None
    from openlm.runs import ckpt

    described = ckpt.read(Path(choice).expanduser())[ckpt.KEY]
    return str(described.get("task")) if described.get("task_is_built_in") else None


def _users_task_of(args: Namespace) -> "type[Task] | None":
    """The imported task that the ckpt was trained on, if the file has one of its suffixes."""
    if args.ckpt is None or not (path := Path(args.ckpt).expanduser()).is_file():
        return None
    from openlm.runs import ckpt

    task = ckpt.load(path).task
    suffixes = task.file_suffixes if isinstance(task, FileFormat) else ()
    return (
        type(task)
        if not is_built_in(type(task)) and args.file.name.lower().endswith(suffixes)
        else None
    )
