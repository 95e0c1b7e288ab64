"""Saving last.ckpt and best.ckpt, and stopping so that nothing finished is lost."""

import logging
import math
import signal
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import Timer
from lightning.pytorch.plugins import CheckpointIO

from openlm.core import clock, ranks, stop
from openlm.core.errors import InputError
from openlm.core.scale import MetricScale
from openlm.learn.callbacks import AfterEachStep
from openlm.runs import ckpt
from openlm.runs.folder import RunFolder

log = logging.getLogger(__name__)

# Lightning's handlers of these would exit 0 without saving, and can hang under DDP.
_TAKEN_BY_LIGHTNING = [
    getattr(signal, name) for name in ("SIGTERM", "SIGUSR1") if hasattr(signal, name)
]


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


class SaveAndStop(AfterEachStep):
    """Saves every so many steps, and when any rank is told to stop, after which all of them do.

    Without a folder it only stops.
    """

    def __init__(
        self, folder: RunFolder | None, every: int, headline: str, scale: MetricScale
    ) -> None:
        self.folder = folder
        self.every = every
        self.headline = headline
        self.scale = scale
        self._best: float | None = None
        self._score: float | None = None  # of the weights that are being saved
        self._training = self._cut_short = False

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        ranks.connect()
        self._handlers = {number: signal.getsignal(number) for number in _TAKEN_BY_LIGHTNING}
        if stage == "fit" and self.folder is not None and self.folder.best_ckpt.exists():
            with suppress(InputError):  # a damaged one is replaced
                self._best = ckpt.read(self.folder.best_ckpt).get("validation_score")

    def _take_signals_back(self, *args: Any) -> None:
        if threading.current_thread() is threading.main_thread():
            for number, handler in self._handlers.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)

    on_validation_start = on_test_start = _take_signals_back  # type: ignore[assignment]

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        super().on_train_start(trainer, pl_module)
        self._take_signals_back()
        self._training = True
        timers = [one for one in trainer.callbacks if isinstance(one, Timer)]  # type: ignore[attr-defined]
        if timers and trainer.world_size == 1:  # ranks must agree, so they end their step
            stop.set_deadline(clock.now() + (timers[0].time_remaining() or 0))

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._training = False
        stop.set_deadline(math.inf)

    def save(self, trainer: Trainer, best: bool = False) -> None:
        if not all(weight.isfinite().all() for weight in trainer.lightning_module.parameters()):
            raise InputError(f"training diverged by step {trainer.global_step}: lower optimizer.lr")
        if self.folder is not None:
            trainer.save_checkpoint(
                self.folder.best_ckpt if best else self.folder.ckpt, weights_only=False
            )

    def after_step(self, trainer: Trainer, outputs: Mapping[str, Any], batch: Any) -> None:
        signum = ranks.agreed_signal()
        if signum or trainer.global_step % self.every == 0:
            self.save(trainer)
        if signum:
            self._training = False
            self._say_stopped(trainer)
            raise stop.Stopped(signum)

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        """A tie goes to the later weights."""
        score = pl_module.figures[self.headline]
        if trainer.sanity_checking or score is None or self.folder is None:
            return
        if self._best is None or self.scale.at_least_as_good(score, self._best):
            self._best = self._score = score
            if trainer.state.fn == "fit":
                self.save(trainer, best=True)
            elif trainer.is_global_zero:
                ckpt.write(
                    self.folder.best_ckpt, ckpt.read(self.folder.ckpt) | {"validation_score": score}
                )
            self._score = None

    def on_test_batch_end(self, trainer: Trainer, *args: Any, **kwargs: Any) -> None:
        if signum := ranks.agreed_signal():
            raise stop.Stopped(signum)

    def on_exception(
        self, trainer: Trainer, pl_module: LightningModule, exception: BaseException
    ) -> None:
        """A step or a validation was cut short, so the first rank saves the finished steps."""
        stop.set_deadline(math.inf)
        training = self._training
        self._training = False
        if not (stop.requested() or isinstance(exception, stop.OutOfTime)):
            return
        if training and trainer.is_global_zero:
            self._cut_short = True
            vars(trainer.strategy)["barrier"] = lambda name=None: None  # no other rank will come
            self.save(trainer)
            del vars(trainer.strategy)["barrier"]
            self._cut_short = False
            self._say_stopped(trainer)
            if trainer.strategy.launcher is not None:
                trainer.strategy.launcher.kill(signal.SIGTERM)
        ranks.announce_stop()

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        if self._score is not None:
            checkpoint["validation_score"] = self._score
        if self._cut_short or self._score is not None:
            _rewind_to_last_step(checkpoint["loops"]["fit_loop"], trainer)

    def _say_stopped(self, trainer: Trainer) -> None:
        saved = "" if self.folder is None else f", saved in {self.folder.ckpt}"
        log.info("Stopped at step %d%s", trainer.global_step, saved)


def _rewind_to_last_step(loop: dict[str, Any], trainer: Trainer) -> None:
    """Lightning's counters as they are between steps, so that no batch is half done."""
    batches = trainer.global_step * trainer.accumulate_grad_batches
    for name, count in (
        ("epoch_loop.batch_progress", batches),
        ("epoch_loop.val_loop.batch_progress", 0),
    ):
        for span in ("total", "current"):
            loop[name][span] = dict.fromkeys(loop[name][span], count)
        loop[name]["is_last_batch"] = False
