"""`openlm train`: fit a policy, test it, and leave a run folder."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lightning import LightningDataModule, Trainer
from lightning.pytorch.loggers import Logger, WandbLogger

from openlm.commands import start
from openlm.commands.job import Job
from openlm.commands.picture import save_picture
from openlm.commands.recipe import Settings, differences, recipe_of
from openlm.configuration.unread import warn_of_unread
from openlm.core import stop
from openlm.core.abilities import Proof, implements
from openlm.core.errors import InputError, check_number
from openlm.core.objective import Objective
from openlm.core.task import Task
from openlm.evaluation.driver import scales
from openlm.files.atomic import write_json
from openlm.learn.callbacks import Curves
from openlm.learn.module import OpenLM
from openlm.learn.optimizer import Optimizer
from openlm.learn.saving import SaveAndStop
from openlm.learn.target import TimeToTarget
from openlm.learn.trainer import make_trainer
from openlm.rollout.loop import check_path, rollout
from openlm.runs import devices
from openlm.runs.console import print_figures, print_line
from openlm.runs.folder import RunFolder
from openlm.runs.loggers import CurveLogger, Tracking, log_results, wandb_run

log = logging.getLogger(__name__)

_VERDICTS = {
    True: "Certified: the greedy policy solves every satisfiable instance, of any length.",
    False: "Not certified: the greedy policy fails on some instance; `openlm certify` shows one.",
}


@dataclass(frozen=True)
class Training:
    module: OpenLM
    data: Any
    trainer: Trainer
    saver: SaveAndStop
    stopwatch: TimeToTarget | None
    resume_from: Path | None
    step: int


def run(job: Job) -> float | None:
    """Train, and return the validation score."""
    training = prepare(job)
    return train(job, training).get(f"val/{training.module.context.task.headline}")


def prepare(job: Job) -> Training:
    """Build everything, and refuse any mistake, before the folder is touched."""
    settings = job.settings
    task = job.build(Task, "task")
    resume_from = start.resume_point(job, task)
    task, network = start.task_and_network(job, task, resume_from)
    data = job.build(LightningDataModule, "data", task=task, seed=settings["seed"])
    objective = job.build(Objective, "objective")
    job.build(Tracking, "logger")
    module = OpenLM(
        task,
        objective,
        network,
        job.build(Optimizer, "optimizer"),
        seed=settings["seed"],
        sample=settings["decoding"] == "sample",
        rollout=settings["rollout"],
        recipe=recipe_of(job.recorded),
    )
    check_path(module.context, lambda: data.val_set.batch(range(1)).instances)
    saver = SaveAndStop(
        job.folder, settings["ckpt_every"], task.headline, scales(task)[task.headline]
    )
    stopwatch = _stopwatch(job, task)
    trainer = _trainer(job, saver, stopwatch)
    module.recipe["trainer"]["ranks"] = trainer.world_size  # it decides the stream's offset
    step = start.resumed_step(resume_from, module)
    if 0 <= trainer.max_steps < step:
        raise InputError(
            f"{resume_from} is at step {step}, past trainer.max_steps={trainer.max_steps}"
        )
    warn_of_unread(job.overridden_keys, settings, task, objective, data)
    return Training(module, data, trainer, saver, stopwatch, resume_from, step)


def train(job: Job, training: Training) -> dict[str, Any]:
    """The figures of metrics.json. Without a folder there are none, as nothing is tested."""
    module = training.module
    trainer = training.trainer
    folder = job.folder
    task = module.context.task
    if folder is not None and _finished_already(job, folder, training):
        log.info("Skipping %s: it has finished", folder.path)
        if job.first_rank:
            print_figures(folder.metrics(), scales(task))
        return folder.metrics()

    device = devices.describe(trainer.strategy.root_device)
    job.begin(task, solver=module.solver.label, device=device, ranks=trainer.world_size)
    weights = sum(weight.numel() for weight in module.parameters() if weight.requires_grad)
    log.info("Training %s parameters on %s", f"{weights:,}", device)
    if training.resume_from is not None:
        log.info("Resuming from step %d of %s", training.step, training.resume_from)
    with stop.deferring(), stop.interruptible(False), ExitStack() as stack:
        if folder is None:
            _fit(training)
            return {}
        loggers: list[Logger] = [CurveLogger(folder.curves_file, training.step)]
        tracked = None
        if job.first_rank:
            tracking = job.build(Tracking, "logger")
            tracked = stack.enter_context(wandb_run(tracking, folder, job.recorded, job.group))
        if tracked is not None:
            loggers.append(WandbLogger(experiment=tracked))
        trainer.loggers = loggers
        _fit(training)
        metrics, by_length = _score(trainer, module, training.data)
        if training.stopwatch is not None:
            metrics |= training.stopwatch.figures()
        if job.first_rank:
            _publish(folder, module, metrics, by_length)
            with stop.interruptible():
                save_picture(folder, task, _examples(training), for_wandb=tracked is not None)
        if tracked is not None:
            log_results(tracked, folder, metrics)
    return metrics


def _fit(training: Training) -> None:
    trainer = training.trainer
    module = training.module
    try:
        trainer.fit(
            module, datamodule=training.data, ckpt_path=training.resume_from, weights_only=True
        )
    except stop.OutOfTime:
        return  # in the middle of a step; the finished ones are saved
    except Exception:
        stop.raise_if_stopped()  # a rank that was told to stop may have broken the connection
        raise
    training.saver.save(trainer)


def _stopwatch(job: Job, task: Task) -> TimeToTarget | None:
    target = job.settings["val_target"]
    if target == "auto":
        target = task.headline_target
    if target is None or job.settings["trainer"]["limit_val_batches"] == 0:
        return None
    if isinstance(target, bool) or not isinstance(target, int | float):
        raise InputError(f"val_target must be auto, null or a number, not {target!r}")
    scale = scales(task)[task.headline]
    if scale.is_share:
        check_number("val_target", target, 0, 1)
    return TimeToTarget(target, task.headline, scale)


def _trainer(job: Job, saver: SaveAndStop, stopwatch: TimeToTarget | None) -> Trainer:
    settings = job.settings
    arguments = dict(job.settings["trainer"])
    if "_target_" in str(arguments):
        from hydra.utils import instantiate

        arguments = dict(instantiate(arguments, _convert_="all"))
    show_bar = arguments.pop("enable_progress_bar")
    needs_an_end = settings["optimizer"]["schedule"] != "constant" or settings["data"].get(
        "curriculum"
    )
    callbacks: list[Any] = [Curves(saver.headline, saver.scale, show_bar), saver]
    if stopwatch is not None:
        callbacks.insert(1, stopwatch)  # before the saver, whose ckpt holds what it found
    trainer = make_trainer(
        arguments, callbacks, bool(needs_an_end), job.folder.path if job.folder else None
    )
    ranks = getattr(trainer.strategy, "cluster_environment", None)
    starts_ranks = trainer.world_size > 1 and not (ranks and ranks.creates_processes_externally)
    if job.group is not None and starts_ranks:
        raise InputError(
            "a sweep cannot start DDP's ranks itself: use hydra/launcher=joblib without "
            "trainer=ddp, for one job per GPU, or hydra/launcher=submitit_slurm with "
            "hydra.launcher.tasks_per_node equal to trainer.devices"
        )
    return trainer


def _finished_already(job: Job, folder: RunFolder, training: Training) -> bool:
    """Whether this very run has finished. With more steps or another test set, it goes on."""
    if training.resume_from != folder.ckpt or not folder.finished:
        return False

    def outcome(settings: Settings) -> Settings:
        limits = {key: settings["trainer"][key] for key in ("max_steps", "max_time")}
        return {"data": settings["data"], "decoding": settings["decoding"], **limits}

    return not differences(outcome(folder.config()), outcome(job.recorded), {"data": training.data})


def _score(trainer: Trainer, module: OpenLM, data: Any) -> tuple[dict[str, Any], dict[int, Any]]:
    """The final figures, and the headline figure at each of `data.curve_lengths`."""
    headline = module.context.task.headline
    metrics: dict[str, Any] = {"train/steps": trainer.global_step}
    if trainer.limit_val_batches:
        trainer.validate(module, datamodule=data, verbose=False)
        metrics[f"val/{headline}"] = module.figures[headline]
    trainer.test(module, datamodule=data, verbose=False)
    metrics |= {f"test/{name}": value for name, value in module.figures.items()}
    by_length = {}
    for length, instances in data.curve_sets.items():
        trainer.test(module, dataloaders=data.loader(instances), verbose=False)
        by_length[length] = module.figures[headline]
    return metrics, by_length


def _publish(
    folder: RunFolder, module: OpenLM, metrics: dict[str, Any], by_length: dict[int, Any]
) -> None:
    task: Any = module.context.task
    certified = (
        task.certify(module.policy.eval(), module.device)
        if implements(type(task), Proof, "certify")
        else None
    )
    folder.update(certified=certified)
    write_json(folder.lengths_file, by_length)
    write_json(folder.metrics_file, metrics)
    if certified is not None:
        print_line(_VERDICTS[certified])
    print_figures(metrics, scales(task))


def _examples(training: Training) -> Any:
    """Rollouts to draw. A test instance may be too large, so one of validation comes next."""
    module = training.module
    device = training.trainer.strategy.root_device
    module.to(device)
    for instances in (training.data.test_set, training.data.val_set):
        batch = instances.batch(range(1), device)
        yield batch.instances, rollout(module.context, batch)
