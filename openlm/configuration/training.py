"""From a training job's settings to the objects that `experiment.fit` takes."""

import logging

from data_modules import InstanceDataModule
from openlm.configuration import start
from openlm.configuration.evaluating import task_class
from openlm.configuration.job import Job
from openlm.configuration.presets import fit_limits, settle_recipe
from openlm.configuration.recipe import differences, recipe_of
from openlm.configuration.unread import warn_of_unused_settings
from openlm.core.building import Settings
from openlm.core.errors import InputError, check_number
from openlm.core.objective import Objective
from openlm.core.solver import Solver
from openlm.core.task import Task
from openlm.evaluation.driver import MetricValues, scales
from openlm.experiment.fit import LoopOptions, Training, fit
from openlm.experiment.setup import solver_for
from openlm.learn import lightning_internals as internals
from openlm.learn.module import OpenLM
from openlm.learn.optimizer import OptimizerSettings
from openlm.runs.console import print_figures
from openlm.runs.tracking import Tracking

log = logging.getLogger(__name__)


def build_training(job: Job) -> Training:
    """Build everything, and refuse any mistake, before the folder is touched."""
    settings = job.settings
    kind = task_class(job)
    resume_from, chosen = start.resume_point(job, kind.name), job.chosen_fields(kind)
    settle_recipe(job, resume_from)
    task: Task = job.build(Task, "task")
    task, network = start.task_and_network(job, task, chosen, resume_from)
    objective = job.build(Objective, "objective")
    if resume_from is None:
        chosen_before = dict(settings["objective"])
        task = fit_limits(job, task, objective)
        if settings["objective"] != chosen_before:
            objective = job.build(Objective, "objective")
    data = job.build(InstanceDataModule, "data", task=task, seed=settings["seed"])
    job.run.tracking = job.build(Tracking, "logger")
    module = OpenLM(
        task,
        objective,
        network,
        job.build(OptimizerSettings, "optimizer"),
        seed=settings["seed"],
        sample=settings["decoding"] == "sample",
        rollout=settings["rollout"],
        recipe=recipe_of(job.run.config),
        solver=_solver(job, task),
    )
    trainer_arguments = _trainer_arguments(settings)
    options = LoopOptions(
        show_progress=trainer_arguments.pop("enable_progress_bar"),
        trainer_arguments=trainer_arguments,
        ckpt_every=settings["ckpt_every"],
        target=_target(settings, task),
        needs_an_end=bool(settings["data"].get("curriculum")),
        resume_from=resume_from,
        resumed_step=start.step_of(resume_from),
        is_fine_tuning=settings["init_from"] is not None or "init_from" in job.given,
    )
    training = Training(module, data, options, job.run)
    module.recipe["trainer"]["ranks"] = training.trainer.world_size  # the stream depends on it
    _check_start(job, training)
    warn_of_unused_settings(job.overridden_keys, settings, task, objective, type(data))
    return training


def fit_unless_finished(training: Training) -> MetricValues:
    """With `ckpt_path=auto`, a run that has finished gives its figures again, and does no work."""
    run = training.run
    if run.folder is None or not _has_finished(training):
        return fit(training)
    log.info("Skipping %s: it has finished", run.folder.path)
    if run.first_rank:
        print_figures(run.folder.metrics(), scales(training.task))
    return run.folder.metrics()


def _solver(job: Job, task: Task) -> Solver | None:
    if "solver" not in job.settings:
        return None
    solver = solver_for(type(task), job.build(Solver, "solver"))
    solver.check(task)
    if not solver.uses_policy:
        advice = "; add solver.guided=true" if "guided" in vars(solver) else ""
        raise InputError(f"solver={solver.label} runs no policy, so it cannot judge one{advice}")
    return solver


def _trainer_arguments(settings: Settings) -> Settings:
    if "_target_" not in str(settings["trainer"]):
        return dict(settings["trainer"])
    from hydra.utils import instantiate  # such as a user's callbacks

    return dict(instantiate(dict(settings["trainer"]), _convert_="all"))


def _target(settings: Settings, task: Task) -> float | None:
    target = task.headline_target if settings["val_target"] == "auto" else settings["val_target"]
    if target is None or settings["trainer"]["limit_val_batches"] == 0:
        return None
    if isinstance(target, bool) or not isinstance(target, int | float):
        raise InputError(f"val_target must be auto, null or a number, not {target!r}")
    if scales(task)[task.headline].is_share:
        check_number("val_target", target, 0, 1)
    return target


def _check_start(job: Job, training: Training) -> None:
    if job.run.sweep is not None and internals.starts_its_ranks(training.trainer):
        raise InputError(
            "a sweep cannot start DDP's ranks itself: use hydra/launcher=joblib without "
            "trainer=ddp, for one job per GPU, or hydra/launcher=submitit_slurm with "
            "hydra.launcher.tasks_per_node equal to trainer.devices"
        )
    path, step = training.options.resume_from, training.options.resumed_step
    if path is not None:
        start.check_same_recipe(path, training.module)
    if 0 <= (steps := training.trainer.max_steps) < step:
        raise InputError(f"{path} is at step {step}, past trainer.max_steps={steps}")


def _has_finished(training: Training) -> bool:
    """Whether this very run has finished. With more steps or another test set, it goes on."""
    folder = training.run.folder
    if folder is None or training.options.resume_from != folder.ckpt or not folder.finished:
        return False

    def outcome(settings: Settings) -> Settings:
        limits = {key: settings["trainer"][key] for key in ("max_steps", "max_time")}
        return {key: settings.get(key) for key in ("data", "decoding", "solver")} | limits

    before, now = outcome(folder.config()), outcome(training.run.config)
    return not differences(before, now, {"data": training.data})
