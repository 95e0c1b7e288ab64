"""Training a policy under Lightning, testing it, and leaving the results in its run's folder."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from data_modules import InstanceDataModule
from openlm.core import stop
from openlm.core.abilities import Proof
from openlm.core.atomic import write_json
from openlm.core.building import Settings
from openlm.evaluation.driver import MetricValues, scales
from openlm.experiment.picture import save_run_picture
from openlm.experiment.run import Run
from openlm.learn.callbacks import Curves
from openlm.learn.loggers import loggers
from openlm.learn.module import OpenLM
from openlm.learn.saving import SaveAndStop
from openlm.learn.stages import check_stages
from openlm.learn.target import TimeToTarget
from openlm.learn.trainer import make_trainer
from openlm.rollout.loop import check_path, rollout
from openlm.runs import devices
from openlm.runs.console import print_figures, print_line
from openlm.runs.folder import RunFolder
from openlm.runs.wandb_runs import log_by_length, log_results

log = logging.getLogger(__name__)

_VERDICTS = {
    True: "Certified: the greedy policy solves every satisfiable instance, of any length.",
    False: "Not certified: the greedy policy fails on some instance; `openlm certify` shows one.",
}


@dataclass(frozen=True)
class LoopOptions:
    """How the training loop is run."""

    trainer_arguments: Settings  # those of `lightning.Trainer`
    show_progress: bool
    ckpt_every: int
    target: float | None  # the validation score to which steps and seconds are recorded
    needs_an_end: bool  # whether a curriculum depends on the number of steps
    resume_from: Path | None = None
    resumed_step: int = 0
    is_fine_tuning: bool = False  # whether the first weights are trained ones


class Training:
    """A module, its data and a Trainer for them. Making one checks them, and writes nothing."""

    def __init__(
        self, module: OpenLM, data: InstanceDataModule, options: LoopOptions, run: Run
    ) -> None:
        self.module, self.data, self.options, self.run = module, data, options, run
        self.task = module.context.task
        check_path(module.context, lambda: data.val_set.batch(range(1)).instances)
        if options.resume_from is None:
            check_stages(module.context, module.objective, data.stages, data.batch_size)
        headline = self.task.headline
        scale = scales(self.task)[headline]
        callbacks: list[Curves | TimeToTarget] = [Curves(self.task, options.show_progress)]
        self.stopwatch = None
        if options.target is not None:  # it comes before the saver, whose ckpt holds what it found
            self.stopwatch = TimeToTarget(options.target, headline, scale)
            callbacks.append(self.stopwatch)
        self.saver = SaveAndStop(
            run.folder,
            options.ckpt_every,
            self.task,
            options.is_fine_tuning,
            options.resume_from,
        )
        self.trainer = make_trainer(
            options.trainer_arguments,
            [*callbacks, self.saver],
            options.needs_an_end,
            None if run.folder is None else run.folder.path,
        )


def fit(training: Training) -> MetricValues:
    """Train the module's network in place, and return the figures of metrics.json.

    Without a folder there are no figures, as nothing is tested.
    """
    run, module, trainer = training.run, training.module, training.trainer
    device = devices.describe(trainer.strategy.root_device)
    run.begin(training.task, module.solver, device=device, ranks=trainer.world_size)
    weights = sum(weight.numel() for weight in module.parameters() if weight.requires_grad)
    log.info("Training %s parameters on %s", f"{weights:,}", device)
    step, resume_from = training.options.resumed_step, training.options.resume_from
    if resume_from is not None:
        log.info("Resuming from step %d of %s", step, resume_from)
    with stop.deferring(), stop.interruptible(False), run.in_wandb() as tracked:
        if run.folder is None:
            _train(training)
            return {}
        trainer.loggers = loggers(run.folder.curves_file, step, tracked)
        _train(training)
        figures, by_length = _validate_and_test(training)
        if run.first_rank:
            _write_results(run.folder, module, figures, by_length)
            with stop.interruptible():
                examples = _example_rollouts(training)
                save_run_picture(run.folder, training.task, examples, tracked is not None)
        if tracked is not None:
            may_send = run.may_send_picture_of(training.data.test_set, training.data.val_set)
            log_by_length(tracked, training.task.headline, by_length)
            log_results(tracked, run.folder, figures, may_send)
    return figures


def _train(training: Training) -> None:
    try:
        training.trainer.fit(
            training.module,
            datamodule=training.data,
            ckpt_path=training.options.resume_from,
            weights_only=True,
        )
    except stop.OutOfTime:
        return  # in the middle of a step; the finished ones are saved
    except Exception:
        stop.raise_if_stopped()  # a rank that was told to stop may have broken the connection
        raise
    training.saver.save(training.trainer)


def _validate_and_test(training: Training) -> tuple[MetricValues, dict[int, float | None]]:
    """The final figures, and the headline figure at each of the data's curve lengths."""
    module, data, trainer = training.module, training.data, training.trainer
    headline = training.task.headline
    figures: MetricValues = {"train/steps": trainer.global_step}
    if trainer.limit_val_batches:
        trainer.validate(module, datamodule=data, verbose=False)
        figures[f"val/{headline}"] = module.figures[headline]
        training.saver.warn_if_worse(module.figures)
    if training.stopwatch is not None:
        figures |= training.stopwatch.figures()
    trainer.test(module, datamodule=data, verbose=False)
    figures |= {f"test/{name}": value for name, value in module.figures.items()}
    by_length = {}
    for length, instances in data.curve_sets.items():
        trainer.test(module, dataloaders=data.loader(instances), verbose=False)
        by_length[length] = module.figures[headline]
    return figures, by_length


def _write_results(
    folder: RunFolder, module: OpenLM, figures: MetricValues, by_length: dict[int, float | None]
) -> None:
    task = module.context.task
    certified = None
    if isinstance(task, Proof):
        certified = task.certify(module.policy.eval(), module.device)
    folder.update(certified=certified)
    write_json(folder.lengths_file, by_length)
    write_json(folder.metrics_file, figures)
    if certified is not None:
        print_line(_VERDICTS[certified])
    print_figures(figures, scales(task))


def _example_rollouts(training: Training) -> Iterator[tuple[object, object]]:
    """Rollouts to draw. A test instance may be too large, so one of validation comes next."""
    device = training.trainer.strategy.root_device
    training.module.to(device)
    for instances in (training.data.test_set, training.data.val_set):
        batch = instances.batch(range(1), device)
        yield batch.instances, rollout(training.module.context, batch)
