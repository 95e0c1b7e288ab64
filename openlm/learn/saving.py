"""Saving last.ckpt and best.ckpt, and stopping so that nothing finished is lost."""

import copy
import logging
from contextlib import ExitStack, suppress
from pathlib import Path

from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import Timer
from lightning.pytorch.plugins import CheckpointIO

from openlm.core import ranks, stop
from openlm.core.budget import Budget
from openlm.core.errors import InputError
from openlm.core.task import Task
from openlm.evaluation.driver import MetricValues, in_words, merit
from openlm.learn import lightning_internals as internals
from openlm.learn.callbacks import AfterEachStep, StepFigures, latest_figures
from openlm.learn.lightning_internals import Checkpoint
from openlm.learn.module import OpenLM
from openlm.runs import ckpt, signals
from openlm.runs.folder import BEST_CKPT, RunFolder

log = logging.getLogger(__name__)


class AtomicCheckpointIO(CheckpointIO):
    def save_checkpoint(
        self, checkpoint: Checkpoint, path: str | Path, storage_options: object = None
    ) -> None:
        ckpt.write(Path(path), checkpoint)

    def load_checkpoint(
        self, path: str | Path, map_location: object = None, weights_only: bool | None = None
    ) -> Checkpoint:
        return ckpt.read(Path(path))

    def remove_checkpoint(self, path: str | Path) -> None:
        Path(path).unlink(missing_ok=True)


class SaveAndStop(AfterEachStep):
    """Saves every so many steps, and when any rank is told to stop, after which all of them do.

    Without a folder it only stops. With `validates_first`, the weights that a new run starts from
    are the first candidate for best.ckpt.
    """

    def __init__(
        self,
        folder: RunFolder | None,
        every: int,
        task: Task,
        validates_first: bool = False,
        resume_from: Path | None = None,
    ) -> None:
        self.resume_from = resume_from
        self.validates_first = validates_first
        self.folder, self.every, self.task = folder, every, task
        self._best: MetricValues | None = None
        self._being_saved: MetricValues | None = None  # the figures of weights for best.ckpt
        self._began = self._training = False
        self._cut_short = False
        self._our_handlers = ExitStack()  # closing it takes the signals back from Lightning
        self._time_limit = ExitStack()

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        ranks.connect()
        self._our_handlers.enter_context(signals.kept_handlers(*internals.SIGNALS_IT_TAKES))

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._our_handlers.close()
        if not (self._began or trainer.sanity_checking) and isinstance(pl_module, OpenLM):
            self._score_earlier_best(trainer, pl_module)  # a resumed run had no step left to make

    def on_test_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._our_handlers.close()

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._our_handlers.close()

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        super().on_train_start(trainer, pl_module)
        self._our_handlers.close()
        if trainer.limit_val_batches != 0 and isinstance(pl_module, OpenLM):
            if self.validates_first and trainer.global_step == 0:
                self._validate_start(trainer, pl_module)
            else:
                self._score_earlier_best(trainer, pl_module)
        self._began = self._training = True
        timers = internals.callbacks_of(trainer, Timer)
        if timers and trainer.world_size == 1:  # ranks must agree, so they end their step
            self._time_limit.enter_context(Budget(timers[0].time_remaining()).enforced())

    def _validate_start(self, trainer: Trainer, module: OpenLM) -> None:
        figures = module.validate_aside()
        log.info("Step 0: validation %s", in_words(self.task, figures))
        self._best = figures
        self._save_best(trainer, figures)

    def _save_best(self, trainer: Trainer, figures: MetricValues) -> None:
        self._being_saved = figures
        self.save(trainer, best=True)
        self._being_saved = None

    def _scored(self, figures: MetricValues) -> Checkpoint:
        return {"validation_score": figures[self.task.headline]}

    def _score_earlier_best(self, trainer: Trainer, module: OpenLM) -> None:
        """A resumed run may have another validation set, or another folder, than it had."""
        earlier = self._earlier_best()
        if earlier is None or self.folder is None:
            return
        present = copy.deepcopy(module.state_dict())
        try:
            module.load_state_dict(earlier["state_dict"])
            self._best = module.validate_aside()
        finally:
            module.load_state_dict(present)
        if trainer.is_global_zero:
            ckpt.write(self.folder.best_ckpt, earlier | self._scored(self._best))

    def _earlier_best(self) -> Checkpoint | None:
        """The best.ckpt beside the ckpt that is resumed, if both are of one run."""
        if self.resume_from is None:
            return None
        with suppress(InputError):  # there is none, or a damaged one, which will be replaced
            best = ckpt.read(self.resume_from.with_name(Path(BEST_CKPT).name))
            before, resumed = best[ckpt.KEY], ckpt.read(self.resume_from)[ckpt.KEY]
            same = ("task", "network", "model")
            is_same_run = all(before[key] == resumed[key] for key in same) and all(
                before["recipe"].get(key) == resumed["recipe"].get(key)
                for key in ("seed", "optimizer")
            )
            return best if is_same_run and "optimizer_states" in best else None
        return None

    def warn_if_worse(self, final: MetricValues) -> None:
        """Of a run from trained weights that ends below its best validation, or its start."""
        if not self.validates_first or self._best is None or self.folder is None:
            return
        if merit(self.task, final) < merit(self.task, self._best):
            log.warning(
                "the last weights validate worse than earlier ones, with %s against %s. Use %s, "
                "which holds the better weights, if need be those of init_from. For a search, "
                "openlm tune is safer",
                in_words(self.task, final, self._best),
                in_words(self.task, self._best, final),
                self.folder.best_ckpt,
            )

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._training = False
        self._time_limit.close()

    def save(self, trainer: Trainer, best: bool = False) -> None:
        if not all(weight.isfinite().all() for weight in trainer.lightning_module.parameters()):
            raise InputError(f"training diverged by step {trainer.global_step}: lower optimizer.lr")
        if self.folder is not None:
            path = self.folder.best_ckpt if best else self.folder.ckpt
            trainer.save_checkpoint(path, weights_only=False)

    def after_step(self, trainer: Trainer, outputs: StepFigures, batch: object) -> None:
        signum = ranks.agreed_signal()
        if signum or trainer.global_step % self.every == 0:
            self.save(trainer)
        if signum:
            self._training = False
            self._say_stopped(trainer)
            raise stop.Stopped(signum)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """A tie in every metric goes to the later weights, unless the run began with good ones."""
        if trainer.sanity_checking or self.folder is None:
            return
        figures = latest_figures(pl_module)
        if self._best is not None:
            new, old = merit(self.task, figures), merit(self.task, self._best)
            if new < old or (new == old and self.validates_first):
                return
        self._best = figures
        if trainer.state.fn == "fit":
            self._save_best(trainer, figures)
        elif trainer.is_global_zero:
            ckpt.write(self.folder.best_ckpt, ckpt.read(self.folder.ckpt) | self._scored(figures))

    def on_test_batch_end(self, trainer: Trainer, *args: object, **kwargs: object) -> None:
        if signum := ranks.agreed_signal():
            raise stop.Stopped(signum)

    def on_exception(
        self, trainer: Trainer, pl_module: LightningModule, exception: BaseException
    ) -> None:
        """A step or a validation was cut short, so the first rank saves the finished steps."""
        self._our_handlers.close()
        self._time_limit.close()
        was_training, self._training = self._training, False
        if not (stop.requested() or isinstance(exception, stop.OutOfTime)):
            return
        if was_training and trainer.is_global_zero:
            self._cut_short = True
            with internals.without_barrier(trainer):
                self.save(trainer)
            self._cut_short = False
            self._say_stopped(trainer)
            internals.terminate_other_ranks(trainer)
        ranks.announce_stop()

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: Checkpoint
    ) -> None:
        if self._being_saved is not None:
            checkpoint |= self._scored(self._being_saved)
        if self._cut_short or self._being_saved is not None:
            internals.rewind_to_last_step(checkpoint, trainer)

    def _say_stopped(self, trainer: Trainer) -> None:
        saved = "" if self.folder is None else f", saved in {self.folder.ckpt}"
        log.info("Stopped at step %d%s", trainer.global_step, saved)
