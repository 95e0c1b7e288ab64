"""From an evaluation job's settings to the objects that `experiment.score` and `solve` take."""

import copy
import logging
from pathlib import Path
from typing import cast

from openlm.beam.solver import BeamSearch
from openlm.configuration.composer import compose
from openlm.configuration.job import DATA_MODULE, Job
from openlm.configuration.keys import DeviceKeys
from openlm.configuration.recipe import differences, model_settings
from openlm.configuration.unread import warn_of_unused_settings
from openlm.core.abilities import NumberedTries, Variants, beams_by_default
from openlm.core.anytime import Anytime, with_usual_fields
from openlm.core.building import Settings, check_keys, class_path, target_of
from openlm.core.encoding import check_pairing
from openlm.core.errors import InputError
from openlm.core.network import Network
from openlm.core.problem import fields_of, with_default_fields, with_fields
from openlm.core.settings import check_values, declarations
from openlm.core.solver import Solver
from openlm.core.task import Task
from openlm.evaluation.sets import InstanceSet, StoredSet, set_of_objects
from openlm.evaluation.splits import Splits
from openlm.experiment.setup import Setup, solver_for
from openlm.files.graph_settings import GraphSettings
from openlm.files.sources import Input
from openlm.problems.detection import variant_in
from openlm.problems.reading import records_of
from openlm.runs import ckpt, devices, finding, reuse
from openlm.runs.ckpt import TrainedPolicy
from openlm.runs.folder import RunFolder

log = logging.getLogger(__name__)

_POLICY = "openlm.rollout.PolicySolver"
_OF_READING = (*declarations(GraphSettings), "repeats", "ignore_loops")


def task_class(job: Job) -> type[Task]:
    given = job.given.get("task") or target_of(cast(type[Task], Task), job.settings, "task")[0]
    return given if isinstance(given, type) else type(cast(Task, given))


def build_setup(job: Job, given: Input | None) -> Setup:
    """`given` is the file of the instances, if they are in one."""
    settings, config, has_budget = job.settings, job.run.config, job.has_budget
    _drop_training_keys(config)
    kind = task_class(job)
    chosen = job.chosen_fields(kind)
    is_generated = settings["data"]["test_path"] is None
    is_bundled = settings["ckpt_path"] == "bundled" and "ckpt_path" not in job.given
    usual_solver = "beam" if beams_by_default(kind) and (has_budget or not is_generated) else None
    is_object = isinstance(job.given.get("task"), Task)  # whose fields are all the user's choice
    if is_bundled and issubclass(kind, Variants) and not is_generated and not is_object:
        if (
            given is not None
            and kind.variant_field not in chosen
            and (told := variant_in(kind, given))
        ):
            chosen[kind.variant_field] = told
        usual_solver = kind.solver_for_variant(chosen.get(kind.variant_field)) or usual_solver
    solver = _solver(job, kind, usual_solver)

    trained = cast(TrainedPolicy | None, job.given.get("ckpt_path"))
    if trained is None and solver.uses_policy and not is_bundled:
        trained = _policy(job, kind.name)
    task = _task(job, kind, chosen, trained)
    if has_budget or not is_object:
        task = with_usual_fields(task, chosen, is_generated, has_budget)
    if isinstance(task, NumberedTries) and not solver.makes_rollouts:
        task = task.with_one_start()
    solver.check(task)
    if has_budget and not (isinstance(task, Anytime) or solver.heeds_context_budget):
        raise InputError(
            f"task={task.name} answers in one pass with this solver, so it takes no time limit and "
            "no limit on flips"
        )
    accelerator = settings["trainer"]["accelerator"]
    if accelerator == "auto" and has_budget and not isinstance(solver, BeamSearch):
        accelerator = "cpu"  # a few searches would give a GPU no work
    device = devices.single_device(accelerator, settings["trainer"]["devices"])

    network = bundled = None
    if solver.uses_policy:
        bundled = finding.locate("bundled", task) if is_bundled else None
        trained = trained or ckpt.load(cast(Path, bundled))
        task = reuse.as_trained(task, trained.task, chosen)
        check_pairing(task, trained.network)
        # The caller's network stays where it is, and as it is.
        network = copy.deepcopy(trained.network) if "ckpt_path" in job.given else trained.network
        config["model"] = model_settings(network.eval().to(device))
    else:
        config["ckpt_path"] = None
    decided = {*(task.policy_fields if solver.uses_policy else ()), *chosen}
    decided |= task.usual_fields(has_budget).keys() if isinstance(task, Anytime) else set()
    config["task"] |= {
        name: getattr(task, name) for name in decided if f"task.{name}" not in job.users_keys
    }
    warn_of_unused_settings(job.overridden_keys, settings, task, solver, _data_class(settings))
    return Setup(
        task,
        solver,
        network,
        device,
        sample=settings["decoding"] == "sample",
        rollout=settings["rollout"],
        bf16=str(settings["trainer"]["precision"]).startswith("bf16"),
        seed=settings["seed"],
        bundled=bundled,
    )


def build_test_set(job: Job, setup: Setup, given: Input | None) -> InstanceSet:
    """A file's instance that the policy cannot take is refused."""
    task, seed, for_policy = setup.task, job.settings["seed"], setup.solver.uses_policy
    if "instances" in job.given:
        return set_of_objects(task, job.given["instances"], seed)
    if isinstance(task, Anytime):  # an open field has no bearing on the instances
        unset = [name for name in task.open_fields if getattr(task, name) is None]
        task = with_default_fields(task, unset) if given is None and job.has_budget else task
    kind, arguments = _data_class(job.settings), dict(job.settings["data"])
    arguments.pop("_target_", None)
    extra = {"task": task, "seed": seed, "for_policy": for_policy}
    check_keys(kind, arguments, "data", extra)
    if given is None:
        return kind(**arguments, **extra).test_set
    check_values(kind, arguments, "data")
    return StoredSet(task, records_of(task, given, for_policy), seed)


def _solver(job: Job, kind: type[Task], usual: str | None) -> Solver:
    own = job.settings["solver"]
    if usual and "solver" not in job.users_keys and own.get("_target_") == _POLICY:
        preset = compose("evaluate", {"solver": usual, "logger": None})["solver"]
        job.settings["solver"] = preset | {k: x for k, x in own.items() if k != "_target_"}
        job.run.config["solver"] = dict(job.settings["solver"])
    asked_for = job.build(Solver, "solver")
    solver = solver_for(kind, asked_for)
    if solver is not asked_for:
        job.run.config["solver"] = {"_target_": class_path(type(solver)), **vars(solver)}
    return solver


def _task(job: Job, kind: type[Task], chosen: Settings, trained: TrainedPolicy | None) -> Task:
    """With the fields that the user has `chosen`."""
    check_keys(kind, dict.fromkeys(fields_of(kind)) | chosen, "task")
    if trained is not None and type(trained.task) is kind and job.takes_task_of_policy:
        task = trained.task
        if isinstance(task, GraphSettings) and "ckpt_path" not in job.given:
            task = with_default_fields(task, _OF_READING)  # those were for its training files
        return with_fields(task, **chosen)
    if isinstance(given := job.given.get("task"), Task):
        return with_fields(given, **chosen)
    fields = {name: x for name, x in job.settings["task"].items() if name != "_target_"} | chosen
    check_keys(kind, fields, "task")
    return kind(**fields)


def check_folder(job: Job, folder: RunFolder, setup: Setup) -> None:
    """An evaluation may be repeated in its folder, but replaces no other run's results."""
    if not job.run.holds_results():
        return
    before, now = folder.config(), job.run.config
    before |= {key: now[key] for key in ("cuda_paths", "compile", "predictions")}
    same = not differences(before, now, {"task": setup.task, "solver": setup.solver})
    if not (same or folder.finished):  # a run that fell short may be retried with more patience
        same_solver = folder.record().get("solver") == setup.solver.label
        same = same_solver and before.get("data") == now["data"]
    if folder.ckpt.exists() or not same:
        raise InputError(f"{folder.path} holds another run already: choose another folder")


def _data_class(settings: Settings) -> type[Splits]:
    """The built-in DataModule adds only loaders, which would import Lightning."""
    is_built_in = settings["data"].get("_target_") == DATA_MODULE
    return Splits if is_built_in else target_of(Splits, settings, "data")[0]


def _drop_training_keys(config: Settings) -> None:
    """Presets bring training keys along. They are kept out of the record."""
    for group in ("model", "objective", "optimizer"):
        del config[group]
    config["data"] = {k: v for k, v in config["data"].items() if k.startswith("test_")}
    config["trainer"] = {key: config["trainer"][key] for key in declarations(DeviceKeys)}


def _policy(job: Job, task_name: str) -> TrainedPolicy:
    choice = job.settings["ckpt_path"]
    if choice in (None, "auto"):
        raise InputError(
            "this solver needs a policy: set ckpt_path to a file, latest, best or bundled"
        )
    target_of(Network, job.settings, "model")  # this imports a user's class, which a ckpt cannot
    path = finding.locate(str(choice), task_name)
    trained = ckpt.load(path)
    log.info("Policy: %s", path)
    if choice in ("latest", "best"):
        job.run.config["ckpt_path"] = str(path)
    return trained
