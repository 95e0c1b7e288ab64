"""From the flags of `openlm solve` to a task, a solver, a policy and a budget."""

import logging
from argparse import Namespace
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from types import NoneType
from typing import cast

from omegaconf import OmegaConf

from openlm.configuration.composer import compose, options
from openlm.core.abilities import Variants, beams_by_default
from openlm.core.anytime import anytime_of
from openlm.core.budget import Budget
from openlm.core.building import Settings, build, class_path, locate
from openlm.core.errors import InputError, check_choice, check_int, check_number
from openlm.core.problem import TASKS, fields_of, with_fields
from openlm.core.registry import is_built_in
from openlm.core.settings import declarations
from openlm.core.solver import Solver
from openlm.core.task import Task
from openlm.experiment import picture
from openlm.experiment.setup import Setup, solver_for
from openlm.files.graph_settings import FORMATS, GraphSettings
from openlm.files.sources import Input
from openlm.problems.detection import built_in_tasks, tasks_for, variant_in
from openlm.problems.reading import Records
from openlm.rollout import PolicySolver
from openlm.runs import ckpt, devices, reuse
from openlm.search.problems import MAX_FLIPS

log = logging.getLogger(__name__)

_GRAPH_FLAGS = tuple(declarations(GraphSettings))
_FIELD_FLAGS = (
    "colors",
    "source",
    "puzzle",
    "goal",
    "repeats",
    "ignore_loops",
    *_GRAPH_FLAGS,
)  # each sets the task's field of the same name


def check_flags(args: Namespace) -> None:
    """Those that can be checked before any file is opened."""
    check_int("--seed", seed_of(args), 0, 2**256)
    if args.time_limit is not None:
        check_number("--time-limit", args.time_limit, 0)
    if args.max_flips is not None:
        check_int("--max-flips", args.max_flips, 0, MAX_FLIPS)
    if args.format is not None:
        check_choice("--format", args.format, FORMATS)
    if args.width is not None:
        check_int("--width", args.width, 1)
    if args.picture is not None:
        check_choice("the suffix of --picture", picture.format_of(args.picture), picture.FORMATS)


def seed_of(args: Namespace) -> int:
    return 0 if args.seed is None else args.seed


def field_flags(args: Namespace) -> dict[str, object]:
    return {flag: getattr(args, flag) for flag in _FIELD_FLAGS if getattr(args, flag) is not None}


def named_task(name: str) -> type[Task]:
    """A registered name, a class's path, or a module that defines a task of its own name."""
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


def task_of(given: Input, named: type[Task] | None, args: Namespace) -> type[Task]:
    """The task that was named, or else the one that the ckpt or the file tells.

    A variant that the file tells, such as which puzzle it is, is noted in `args`.
    """
    trained_on = _built_in_task_of(args.ckpt)
    for kind in built_in_tasks() if named is None else [named]:
        if not issubclass(kind, Variants) or field_flags(args).keys() - fields_of(kind):
            continue
        if trained_on != kind.name and kind.variant_field not in field_flags(args):
            setattr(args, kind.variant_field, variant_in(kind, given))
        if trained_on == kind.name or field_flags(args):
            return kind
    if named is not None:
        return named
    told_format = FORMATS.get(args.format or (args.columns and "edges"))
    fitting = tasks_for(given, field_flags(args).keys() - set(_GRAPH_FLAGS), told_format)
    fitting = [kind for kind in fitting if kind.name == trained_on] or fitting
    if args.command == "tune":
        fitting = list(filter(anytime_of, fitting)) or fitting
    if len(fitting) > 1:
        names = " or ".join(f"--task {kind.name}" for kind in fitting)
        raise InputError(f"{given.name} could be for several tasks: add {names}")
    return fitting[0]


def _built_in_task_of(choice: str | None) -> str | None:
    """Only a ckpt file can tell, since the other choices need the task to be found."""
    if choice is None or choice in ("bundled", "latest", "best"):
        return None
    described = ckpt.read(Path(choice).expanduser())[ckpt.KEY]
    return str(described.get("task")) if described.get("task_is_built_in") else None


def budget_for(kind: type[Task], solver: Solver, args: Namespace, started: Budget) -> Budget | None:
    """None if the instances are to be answered with the task's own tries and limits."""
    strategy = anytime_of(kind)
    if strategy is None and args.max_flips is not None:
        raise _not_for("max_flips", kind, args)
    if strategy is None and args.time_limit is not None and not solver.heeds_context_budget:
        raise _not_for("time_limit", kind, args)
    if args.time_limit is not None or args.max_flips is not None:
        return replace(started, seconds=args.time_limit, steps=args.max_flips)
    if beams_by_default(kind) and solver.heeds_context_budget:
        return started  # it has no limit, but each answer is printed as soon as it is found
    # A user's subclass has limits of its own, so it gets no default time from its base.
    if strategy is None or strategy.default_seconds is None or not is_built_in(kind):
        return None
    return replace(started, seconds=strategy.default_seconds)


def setup_for(kind: type[Task], solver: Solver, args: Namespace, has_budget: bool) -> Setup:
    fields = field_flags(args)
    for flag in fields.keys() - fields_of(kind):
        raise _not_for(flag, kind, args)
    if issubclass(kind, GraphSettings):  # how a ckpt's own training files were read does not count
        defaults = fields_of(kind)
        of_reading = defaults.keys() & {*_GRAPH_FLAGS, "repeats", "ignore_loops"}
        fields = {name: defaults[name] for name in of_reading} | fields
    if has_budget and (strategy := anytime_of(kind)) is not None:
        fields = {**strategy.task_defaults, **_open_fields(kind), **fields}
    # A few searches, and the solvers without a network, would give a GPU no work.
    needs_no_gpu = args.device == "auto" and (anytime_of(kind) or not solver.uses_policy)
    device = devices.parse_device("cpu" if needs_no_gpu else args.device)
    is_bundled = solver.uses_policy and args.ckpt in (None, "bundled")
    network = None
    if solver.uses_policy:
        wanted = (
            with_fields(kind(), **fields)
            if is_bundled and issubclass(kind, Variants)
            else kind.name
        )
        trained = ckpt.load(ckpt.locate(args.ckpt or "bundled", wanted))
        network = trained.network.to(device)
        task = with_fields(trained.task, **fields) if type(trained.task) is kind else kind(**fields)
        task = reuse.as_trained(task, trained.task, [f"task.{field}" for field in fields])
    else:
        task = kind(**fields)
    solver.check(task)
    _warn_of_unread_flags(args, task, solver)
    return Setup(
        task, solver, network, device, task.samples_by_default, policy_is_bundled=is_bundled
    )


def _open_fields(kind: type[Task]) -> dict[str, None]:
    """Without `--colors`, a task that can leave their number open looks for the fewest."""
    declared = declarations(kind).get("colors")
    return {"colors": None} if declared is not None and NoneType in declared.types else {}


def _not_for(flag: str, kind: type[Task], args: Namespace) -> InputError:
    name = f"--{flag.replace('_', '-')}"
    return InputError(f"{name} is not for task={kind.name}, which {args.file} is for")


def inputs_of(args: Namespace, records: Records) -> list[Path | str | None]:
    ckpts = [*ckpt.BUNDLED.iterdir(), args.ckpt]
    if args.ckpt in ("latest", "best"):
        ckpts = [ckpt.locate(args.ckpt, records.task)]
    return [*records.files, *ckpts, args.puzzle]


def solver_of(kind: type[Task], args: Namespace) -> Solver:
    if args.solver is None and args.ckpt is None and issubclass(kind, Variants):
        args.solver = kind.solver_for_variant(getattr(args, kind.variant_field))
    if args.solver is None:
        args.solver = "beam" if args.width is not None or beams_by_default(kind) else "policy"
    settings = _solver_settings(args.solver, args.config_dir)
    if args.width is not None:
        if "width" not in settings:
            raise InputError(f"--width is for a beam, not for --solver {args.solver}")
        settings["width"] = args.width
    return solver_for(kind, build(Solver, {"solver": settings}, "solver"))


def _solver_settings(name: str, config_dir: Path | None) -> Settings:
    """A user's YAML file wins over a built-in solver of the same name."""
    if config_dir is not None and (path := config_dir / f"solver/{name}.yaml").is_file():
        return cast(Settings, OmegaConf.to_container(OmegaConf.load(path), resolve=True))
    if name == "policy":
        return {"_target_": class_path(PolicySolver)}
    if "." in name:
        return {"_target_": name}
    check_choice("--solver", name, options("solver"))
    return cast(Settings, compose("evaluate", {"solver": name})["solver"])


def _warn_of_unread_flags(args: Namespace, task: Task, solver: Solver) -> None:
    if args.ckpt is not None and not solver.uses_policy:
        log.warning("--ckpt changes nothing here: --solver %s runs no network", args.solver)
    if args.max_flips is not None and not solver.takes_search_steps:
        log.warning("--max-flips changes nothing here: --solver %s makes no flips", args.solver)
    if args.seed is not None and solver.uses_policy and not task.samples_by_default:
        log.warning("--seed changes nothing here: the policy is greedy")
