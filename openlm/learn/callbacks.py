"""What Lightning's loop calls for a run's curves and its progress bar."""

import logging
import math
from collections.abc import Mapping
from typing import cast

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.utilities.types import STEP_OUTPUT
from torch import Tensor

from openlm.core import clock
from openlm.core.batch import Batch
from openlm.core.task import Task
from openlm.evaluation.driver import MetricValues, in_words
from openlm.evaluation.sets import LazyBatch
from openlm.learn import lightning_internals as internals
from openlm.runs.console import progress_bar

log = logging.getLogger(__name__)

StepFigures = Mapping[str, Tensor | float]  # what an objective returned


def latest_figures(module: LightningModule) -> MetricValues:
    """Those of the latest validation or test, which an `OpenLM` keeps."""
    figures: MetricValues = vars(module)["figures"]
    return figures


class AfterEachStep(Callback):
    """Calls `after_step` when the optimizer has stepped, which not every batch makes it do."""

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._step = trainer.global_step

    def on_train_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: STEP_OUTPUT,
        batch: object,
        batch_idx: int,
    ) -> None:
        if trainer.global_step != self._step:
            self._step = trainer.global_step
            self.after_step(trainer, cast(StepFigures, outputs), batch)

    def after_step(self, trainer: Trainer, outputs: StepFigures, batch: object) -> None:
        raise NotImplementedError


class Curves(AfterEachStep):
    """Logs the objective's scalars, the rate, the throughput and validation, and shows the bar."""

    def __init__(self, task: Task, show_bar: bool) -> None:
        self.task, self.show_bar = task, show_bar
        self._bar = progress_bar(enabled=False)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        super().on_train_start(trainer, pl_module)
        self._bar = progress_bar(self.show_bar and trainer.is_global_zero)
        total = trainer.max_steps if trainer.max_steps >= 0 else None
        self._row = self._bar.add_task("Training", total=total, completed=self._step, note="")
        self._bar.start()
        self._restart_clock()

    def after_step(self, trainer: Trainer, outputs: StepFigures, batch: object) -> None:
        self._bar.advance(self._row)
        rows = len(batch.numbers if isinstance(batch, LazyBatch) else cast(Batch, batch).noise.keys)
        self._instances += rows * trainer.accumulate_grad_batches * trainer.world_size
        if not internals.is_logged(trainer, self._step):
            return
        figures = {f"train/{name}": float(_detached(value)) for name, value in outputs.items()}
        figures["train/loss"] *= trainer.accumulate_grad_batches  # Lightning had divided it
        figures["train/gradient_norm"] = float(vars(trainer.lightning_module)["gradient_norm"])
        figures["train/lr"] = trainer.optimizers[0].param_groups[0]["lr"]
        figures["train/instances_per_second"] = self._instances / (clock.now() - self._t0)
        self._log(trainer, figures)
        shown = "reward" if "reward" in outputs else "loss"
        self._bar.update(self._row, note=f"{shown} {figures[f'train/{shown}']:.3g}")
        self._restart_clock()

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.sanity_checking or trainer.state.fn != "fit":
            return
        figures = {
            f"val/{k}": value for k, value in latest_figures(pl_module).items() if value is not None
        }
        self._log(trainer, figures)
        log.info(
            "Step %d: validation %s", self._step, in_words(self.task, latest_figures(pl_module))
        )
        self._restart_clock()

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar.stop()

    def on_exception(self, trainer: Trainer, *args: object, **kwargs: object) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def _log(self, trainer: Trainer, figures: dict[str, float]) -> None:
        finite = {name: value for name, value in figures.items() if math.isfinite(value)}
        for logger in trainer.loggers:
            logger.log_metrics(finite, step=self._step)

    def _restart_clock(self) -> None:
        self._t0 = clock.now()
        self._instances = 0


def _detached(value: Tensor | float) -> Tensor | float:
    return value.detach() if isinstance(value, Tensor) else value
