"""What Lightning's loop calls: saving and stopping, curves, and the progress bar."""

import logging
import math
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.plugins import CheckpointIO

from openlm.core import stop
from openlm.core.errors import InputError
from openlm.runs import ckpt
from openlm.runs.console import format_figure, progress_bar

log = logging.getLogger(__name__)


class AtomicCheckpointIO(CheckpointIO):
    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        ckpt.write(Path(path), checkpoint)

    def load_checkpoint(
        self, path: str | Path, map_location: Any = None, weights_only: bool | None = None
    ) -> dict[str, Any]:
        return ckpt.read(Path(path))

    def remove_checkpoint(self, path: str | Path) -> None:
        Path(path).unlink(missing_ok=True)


class _AfterEachStep(Callback):
    """Calls `after_step` when the optimizer has stepped, which not every batch makes it do."""

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._step = trainer.global_step

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if trainer.global_step != self._step:
            self._step = trainer.global_step
            self.after_step(trainer, outputs, batch)

    def after_step(self, trainer: Trainer, outputs: Mapping[str, Any], batch: Any) -> None:
        raise NotImplementedError


class SaveAndStop(_AfterEachStep):
    """Saves every so many steps, and when any rank is told to stop, after which all of them do."""

    def __init__(self, path: Path, every: int, relay: Path | None) -> None:
        self.path, self.every, self.relay = path, every, relay

    def save(self, trainer: Trainer) -> None:
        if not all(weight.isfinite().all() for weight in trainer.lightning_module.parameters()):
            raise InputError(f"training diverged by step {trainer.global_step}: lower optimizer.lr")
        trainer.save_checkpoint(self.path, weights_only=False)

    def after_step(self, trainer: Trainer, outputs: Mapping[str, Any], batch: Any) -> None:
        signum = self._agreed_signal(trainer)
        if signum or trainer.global_step % self.every == 0:
            self.save(trainer)
        if signum:
            log.info("Stopped at step %d, saved in %s", trainer.global_step, self.path)
            raise stop.Stopped(signum)

    def on_test_batch_end(self, trainer: Trainer, *args: Any, **kwargs: Any) -> None:
        if signum := self._agreed_signal(trainer):
            raise stop.Stopped(signum)

    def _agreed_signal(self, trainer: Trainer) -> int:
        signum = stop.requested(self.relay)
        if trainer.world_size == 1:
            return signum
        flag = torch.tensor(signum, device=trainer.strategy.root_device)
        torch.distributed.all_reduce(flag, torch.distributed.ReduceOp.MAX)
        return int(flag)


class Curves(_AfterEachStep):
    """Logs the objective's scalars, the rate, the throughput and validation, and shows the bar."""

    def __init__(self, headline: str, show_bar: bool) -> None:
        self.headline, self.show_bar = headline, show_bar
        self._bar = progress_bar(enabled=False)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        super().on_train_start(trainer, pl_module)
        self._bar = progress_bar(self.show_bar and trainer.is_global_zero)
        total = trainer.max_steps if trainer.max_steps >= 0 else None
        self._row = self._bar.add_task("Training", total=total, completed=self._step, note="")
        self._bar.start()
        self._restart_clock()

    def after_step(self, trainer: Trainer, outputs: Mapping[str, Any], batch: Any) -> None:
        self._bar.advance(self._row)
        self._instances += len(batch.ids) * trainer.accumulate_grad_batches * trainer.world_size
        due = self._step % trainer.log_every_n_steps == 0  # type: ignore[attr-defined]
        if not due and self._step != trainer.max_steps:
            return
        figures = {f"train/{name}": float(value.detach()) for name, value in outputs.items()}
        figures["train/loss"] *= trainer.accumulate_grad_batches  # Lightning had divided it
        figures["train/lr"] = trainer.optimizers[0].param_groups[0]["lr"]
        figures["train/instances_per_second"] = self._instances / (time.perf_counter() - self._t0)
        self._log(trainer, figures)
        self._bar.update(self._row, note=f"loss {figures['train/loss']:.3g}")
        self._restart_clock()

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.sanity_checking or trainer.state.fn != "fit":
            return
        figures = {f"val/{k}": value for k, value in pl_module.figures.items() if value is not None}
        self._log(trainer, figures)
        trainer.callback_metrics.update({k: torch.tensor(v) for k, v in figures.items()})
        score = format_figure(self.headline, pl_module.figures[self.headline])
        log.info("Step %d: validation %s %s", self._step, self.headline.replace("_", " "), score)
        self._restart_clock()

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar.stop()

    def on_exception(self, trainer: Trainer, *args: Any, **kwargs: Any) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def _log(self, trainer: Trainer, figures: dict[str, float]) -> None:
        finite = {name: value for name, value in figures.items() if math.isfinite(value)}
        for logger in trainer.loggers:
            logger.log_metrics(finite, step=self._step)

    def _restart_clock(self) -> None:
        self._t0, self._instances = time.perf_counter(), 0
