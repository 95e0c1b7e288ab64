"""From the flags of `openlm solve` to a task, a solver, a policy and a budget."""

import logging
from argparse import Namespace
from dataclasses import replace
from importlib.util import find_spec
from types import NoneType

from omegaconf import OmegaConf

from openlm.configuration.composer import compose, options
from openlm.core.anytime import anytime_of
from openlm.core.budget import Budget
from openlm.core.building import Settings, build, locate
from openlm.core.errors import InputError, check_choice, check_int, check_number
from openlm.core.registry import is_built_in
from openlm.core.settings import declarations
from openlm.core.solver import Solver
from openlm.core.task import TASKS, Task, fields_of, with_fields
from openlm.experiment import picture
from openlm.experiment.setup import Setup
from openlm.rollout import PolicySolver
from openlm.runs import ckpt, devices, reuse
from openlm.search.problems import MAX_FLIPS

log = logging.getLogger(__name__)

_FIELD_FLAGS = ("colors", "source")  # each sets the task's field of the same name


def check_flags(args: Namespace) -> None:
    """Those that can be checked before any file is opened."""
    check_int("--seed", seed_of(args), 0, 2**256)
    if args.time_limit is not None:
        check_number("--time-limit", args.time_limit, 0)
    if args.max_flips is not None:
        check_int("--max-flips", args.max_flips, 0, MAX_FLIPS)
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


def budget_for(kind: type[Task], args: Namespace, started: Budget) -> Budget | None:
    """None if the instances are to be answered with the task's own tries and limits."""
    strategy = anytime_of(kind)
    limits = {"time_limit": args.time_limit, "max_flips": args.max_flips}
    given = [flag for flag in limits if limits[flag] is not None]
    if given and strategy is None:
        raise _not_for(given[0], kind, args)
    if given:
        return replace(started, seconds=args.time_limit, steps=args.max_flips)
    # A user's subclass has limits of its own, so it gets no default time from its base.
    if strategy is None or strategy.default_seconds is None or not is_built_in(kind):
        return None
    return replace(started, seconds=strategy.default_seconds)


def setup_for(kind: type[Task], args: Namespace, has_budget: bool) -> Setup:
    fields = field_flags(args)
    for flag in fields.keys() - fields_of(kind):
        raise _not_for(flag, kind, args)
    if has_budget and (strategy := anytime_of(kind)) is not None:
        fields = {**strategy.task_defaults, **_open_fields(kind), **fields}
    solver = _solver(args)
    # A few searches, and the solvers without a network, would give a GPU no work.
    needs_no_gpu = args.device == "auto" and (anytime_of(kind) or not solver.uses_policy)
    device = devices.parse_device("cpu" if needs_no_gpu else args.device)
    network = None
    if solver.uses_policy:
        trained = ckpt.load(ckpt.locate(args.ckpt or "bundled", kind.name))
        network = trained.network.to(device)
        is_own = type(trained.task) is kind
        task = (
            with_fields(trained.task, **fields)
            if is_own
            else reuse.as_trained(kind(**fields), trained.task)
        )
    else:
        task = kind(**fields)
    solver.check(task)
    _warn_of_unread_flags(args, task, solver)
    is_bundled = solver.uses_policy and args.ckpt in (None, "bundled")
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


def _solver(args: Namespace) -> Solver:
    """A user's YAML file wins over a built-in solver of the same name."""
    name = args.solver
    if args.config_dir is not None and (path := args.config_dir / f"solver/{name}.yaml").is_file():
        settings: Settings = {"solver": OmegaConf.to_container(OmegaConf.load(path), resolve=True)}
        return build(Solver, settings, "solver")
    if name == "policy":
        return PolicySolver()
    if "." in name:
        return build(Solver, {"solver": {"_target_": name}}, "solver")
    check_choice("--solver", name, options("solver"))
    return build(Solver, compose("evaluate", {"solver": name}), "solver")


def _warn_of_unread_flags(args: Namespace, task: Task, solver: Solver) -> None:
    if args.ckpt is not None and not solver.uses_policy:
        log.warning("--ckpt changes nothing here: --solver %s runs no network", args.solver)
    if args.max_flips is not None and not solver.takes_search_steps:
        log.warning("--max-flips changes nothing here: --solver %s makes no flips", args.solver)
    if args.seed is not None and solver.uses_policy and not task.samples_by_default:
        log.warning("--seed changes nothing here: the policy is greedy")
