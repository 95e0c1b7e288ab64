"""`openlm train`: fit a policy, test it, and leave a run folder."""

import logging
import os
import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from hydra.utils import instantiate
from lightning import LightningDataModule, Trainer
from lightning.pytorch.loggers import Logger, WandbLogger
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities import rank_zero_only
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from openlm.commands import config
from openlm.commands.job import Job
from openlm.core import stop
from openlm.core.errors import InputError, check_flag, check_int
from openlm.core.task import Task
from openlm.files.atomic import write_json
from openlm.learn.callbacks import AtomicCheckpointIO, Curves, SaveAndStop
from openlm.learn.module import OpenLM, Optimizer
from openlm.learn.objectives import Objective
from openlm.networks.mlp import Architecture
from openlm.rollout.loop import rollout
from openlm.runs import ckpt, devices
from openlm.runs.console import print_figures, print_line
from openlm.runs.loggers import CurveLogger, Tracking, log_results, wandb_run

log = logging.getLogger(__name__)

_TRAINING_DATA = ("length", "density", "batch_size", "train_size", "train_path")
_TRAINING_LOOP = ("accumulate_grad_batches", "gradient_clip_val", "precision")
_VERDICTS = {
    True: "Certified: the greedy policy solves every satisfiable instance, of any length.",
    False: "Not certified: the greedy policy fails on some instance; `openlm certify` shows one.",
}


def run(job: Job) -> float | None:
    """Train, and return the validation score."""
    settings = job.settings
    config.check_common(settings)
    check_int("ckpt_every", settings["ckpt_every"], 1)
    task: Task[Any, Any] = config.build(Task, settings, "task")  # type: ignore[type-abstract]
    data: Any = config.build(
        LightningDataModule, settings, "data", task=task, seed=settings["seed"]
    )
    tracking = config.build(Tracking, settings, "logger")
    module = OpenLM(
        task,
        config.build(Objective, settings, "objective"),  # type: ignore[type-abstract]
        config.build(Architecture, settings, "model"),
        config.build(Optimizer, settings, "optimizer"),
        seed=settings["seed"],
        sample=settings["decoding"] == "sample",
        rollout=settings["rollout"],
        recipe=_recipe(job.recorded),
    )
    example = data.val_set.batch(range(1)).instances
    task.rollout_path(settings["rollout"], example, sample=True)  # refused now, not after training
    saver = SaveAndStop(job.folder.ckpt, settings["ckpt_every"], job.relay)
    trainer = _trainer(job, task, saver)
    module.recipe["trainer"]["ranks"] = trainer.world_size  # it decides the stream's offset
    resume_from, step = _resume_point(job, module.recipe)
    if 0 <= trainer.max_steps < step:
        raise InputError(
            f"{resume_from} is at step {step}, past trainer.max_steps={trainer.max_steps}"
        )
    score_key = f"val/{task.headline}"
    if _finished_already(job, resume_from):
        log.info("Skipping %s: it has finished", job.folder.path)
        if job.first_rank:
            print_figures(job.folder.metrics())
        return job.folder.metrics().get(score_key)

    device = devices.describe(trainer.strategy.root_device)
    job.begin(
        task=task.name,
        headline=task.headline,
        solver=module.solver.label,
        device=device,
        ranks=trainer.world_size,
    )
    weights = sum(weight.numel() for weight in module.parameters())
    log.info("Training %s parameters on %s", f"{weights:,}", device)
    if resume_from is not None:
        log.info("Resuming from step %d of %s", step, resume_from)
    with ExitStack() as stack:
        stack.enter_context(stop.deferring())
        loggers: list[Logger] = [CurveLogger(job.folder.curves_file, step)]
        tracked = None
        if job.first_rank:
            tracked = stack.enter_context(wandb_run(tracking, job.folder, job.recorded, job.group))
        if tracked is not None:
            loggers.append(WandbLogger(experiment=tracked))
        trainer.loggers = loggers
        trainer.fit(module, datamodule=data, ckpt_path=resume_from, weights_only=True)
        saver.save(trainer)
        metrics, by_length = _score(trainer, module, data)
        if job.first_rank:
            _publish(job, module, metrics, by_length)
        if tracked is not None:
            log_results(tracked, job.folder, metrics, _picture(module, data))
    return metrics.get(score_key)


def _recipe(recorded: config.Settings) -> config.Settings:
    """The settings that decide the weights at a given step."""
    recipe = {key: recorded[key] for key in ("seed", "task", "model", "objective", "optimizer")}
    recipe["data"] = {key: recorded["data"].get(key) for key in _TRAINING_DATA}
    recipe["trainer"] = {key: recorded["trainer"][key] for key in _TRAINING_LOOP}
    return recipe


def _trainer(job: Job, task: Task[Any, Any], saver: SaveAndStop) -> Trainer:
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", ".*LeafSpec")  # Lightning's use of torch, not the user's
    warnings.filterwarnings("ignore", "You're resuming from a checkpoint")  # the stream resumes

    arguments = dict(instantiate(job.settings["trainer"], _convert_="all"))
    show_bar = arguments.pop("enable_progress_bar")
    check_flag("trainer.enable_progress_bar", show_bar)
    endless = (
        arguments["max_time"] is not None and job.settings["optimizer"]["schedule"] == "constant"
    )
    check_int("trainer.max_steps", arguments["max_steps"], -1 if endless else 0)
    for key in ("accumulate_grad_batches", "log_every_n_steps", "val_check_interval"):
        check_int(f"trainer.{key}", arguments[key], 1)
    if "max_epochs" in arguments:
        raise InputError("the training stream has no epochs: set trainer.max_steps")
    if arguments["limit_val_batches"] not in (None, 0) or "limit_test_batches" in arguments:
        raise InputError("to limit validation or testing, set data.val_size or data.test_size")
    if not isinstance(arguments["max_time"], str | dict | None):
        raise InputError("trainer.max_time must be DD:HH:MM:SS, as 00:01:30:00")
    plugins: list[Any] = [AtomicCheckpointIO()]
    if not devices.may_have_ranks(arguments):  # then a scheduler's variables are not about this run
        plugins.append(LightningEnvironment())
        rank_zero_only.rank = 0  # type: ignore[attr-defined]
    arguments["accelerator"] = devices.accelerator(arguments["accelerator"])
    own = {
        "callbacks": [Curves(task.headline, show_bar), saver, *arguments.pop("callbacks", [])],
        "plugins": plugins,
        "logger": False,
        "default_root_dir": job.folder.path,
        "check_val_every_n_epoch": None,
        "use_distributed_sampler": False,
        "enable_checkpointing": False,
        "enable_model_summary": False,
        "enable_progress_bar": False,
    }
    try:
        trainer = Trainer(**arguments, **own)  # type: ignore[arg-type]
    except (MisconfigurationException, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"trainer: {error}") from error
    # Lightning's handlers would exit 0 on SIGTERM without saving, and can hang under DDP.
    trainer._signal_connector.register_signal_handlers = lambda: None  # type: ignore[method-assign]

    ranks = getattr(trainer.strategy, "cluster_environment", None)
    starts_ranks = trainer.world_size > 1 and not (ranks and ranks.creates_processes_externally)
    if job.group is not None and starts_ranks:
        raise InputError(
            "a sweep cannot start DDP's ranks itself: use hydra/launcher=joblib without "
            "trainer=ddp, for one job per GPU, or hydra/launcher=submitit_slurm with "
            "hydra.launcher.tasks_per_node equal to trainer.devices"
        )
    return trainer


def _resume_point(job: Job, recipe: config.Settings) -> tuple[Path | None, int]:
    """The ckpt to go on from, if any, and its step."""
    choice, own = job.settings["ckpt_path"], job.folder.ckpt
    requeued = int(os.environ.get("SLURM_RESTART_COUNT", 0)) > 0
    path = None
    if own.exists() and (choice == "auto" or requeued):
        path = own
    elif choice not in (None, "auto"):
        path = Path(str(choice)).expanduser()
    contents = None if path is None else ckpt.read(path)
    resumes_own = path is not None and own.exists() and path.samefile(own)
    if job.holds_results() and not resumes_own:
        raise InputError(
            f"{job.folder.path} holds a run already: choose another folder, or go on with that "
            "run with ckpt_path=auto"
        )
    if contents is None:
        return None, 0
    if "optimizer_states" not in contents:
        raise InputError(f"{path} holds a policy without its training state: it cannot be resumed")
    if changed := config.differences(contents[ckpt.KEY]["recipe"], recipe):
        raise InputError(f"cannot resume {path} with other settings: {'; '.join(changed)}")
    return path, contents["global_step"]


def _finished_already(job: Job, resume_from: Path | None) -> bool:
    """Whether this very run has finished. With more steps or another test set, it goes on."""
    if resume_from != job.folder.ckpt or not job.folder.finished:
        return False

    def outcome(settings: config.Settings) -> list[Any]:
        limits = [settings["trainer"][key] for key in ("max_steps", "max_time")]
        return [settings["data"], settings["decoding"], *limits]

    return outcome(job.folder.config()) == outcome(job.recorded)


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


def _publish(job: Job, module: OpenLM, metrics: dict[str, Any], by_length: dict[int, Any]) -> None:
    certified = module.context.task.certify(module.policy, module.device)
    job.folder.update(certified=certified)
    write_json(job.folder.lengths_file, by_length)
    write_json(job.folder.metrics_file, metrics)
    if certified is not None:
        print_line(_VERDICTS[certified])
    print_figures(metrics)


def _picture(module: OpenLM, data: Any) -> Any:
    batch = data.test_set.batch(range(1), module.device)
    answers = rollout(module.context, batch.instances, batch.noise)
    return module.context.task.draw(batch.instances, answers)
