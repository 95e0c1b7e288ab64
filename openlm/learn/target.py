"""Measuring the steps and seconds that a run takes to reach its target on validation."""

import logging
from dataclasses import asdict, dataclass

import torch
from lightning import LightningModule, Trainer

from openlm.core import clock
from openlm.core.scale import MetricScale
from openlm.learn import lightning_internals as internals
from openlm.learn.callbacks import AfterEachStep, StepFigures
from openlm.learn.module import OpenLM

log = logging.getLogger(__name__)

_CHECKS_PER_DOUBLING = 8


def is_early_check(step: int) -> bool:
    """True for every step up to 16, and then for steps that are at most an eighth apart."""
    gap = 2 ** max(0, step.bit_length() - _CHECKS_PER_DOUBLING.bit_length())
    return step % gap == 0


@dataclass
class _Progress:
    """What a ckpt keeps, so that a resumed run goes on counting."""

    target: float
    seconds: float = 0.0  # of training so far
    steps_to_target: int | None = None
    seconds_to_target: float | None = None


class TimeToTarget(AfterEachStep):
    """Notes the first validation whose headline figure is at least as good as `target`.

    An easy task gets there before its first regular validation, so until then this one also
    validates early. That changes no weight, no ckpt and no other callback, and is not timed.
    Nor is the first step, in which a process's start-up costs would fall on a sweep's first job.
    """

    def __init__(self, target: float, headline: str, scale: MetricScale) -> None:
        self.headline, self.scale = headline, scale
        self._progress = _Progress(target)
        self._saw_the_start = False  # false for a run that began without this target
        self._running_since: float | None = None

    def figures(self) -> dict[str, float | None]:
        """For metrics.json. Both are None if the target was not reached."""
        if not self._saw_the_start:
            return {}
        return {
            "train/steps_to_target": self._progress.steps_to_target,
            "train/seconds_to_target": self._progress.seconds_to_target,
        }

    def state_dict(self) -> dict[str, float | None]:
        if not self._saw_the_start:
            return {}
        return asdict(self._progress) | {"seconds": self._seconds()}

    def load_state_dict(self, state_dict: dict[str, float | None]) -> None:
        if state_dict["target"] == self._progress.target:
            vars(self._progress).update(state_dict)
            self._saw_the_start = True

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._saw_the_start |= trainer.ckpt_path is None

    def after_step(self, trainer: Trainer, outputs: StepFigures, batch: object) -> None:
        if self._running_since is None:
            self._running_since = clock.now()
        step = trainer.global_step
        module = trainer.lightning_module
        if not (self._is_waiting and is_early_check(step) and isinstance(module, OpenLM)):
            return
        if internals.validates_after(trainer, step) or step == trainer.max_steps:
            return  # a regular validation follows
        self._pause(module.device)
        with clock.untimed():
            score = module.validate_aside()[self.headline]
        if score is not None:
            for logger in trainer.loggers:
                logger.log_metrics({f"early_val/{self.headline}": score}, step=step)
        self._note(step, score)
        self._running_since = clock.now()

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._pause(pl_module.device)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if isinstance(pl_module, OpenLM) and self._is_waiting and not trainer.sanity_checking:
            self._note(trainer.global_step, pl_module.figures[self.headline])
        if trainer.state.fn == "fit" and not trainer.sanity_checking:
            self._running_since = clock.now()

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._pause(pl_module.device)

    @property
    def _is_waiting(self) -> bool:
        return self._saw_the_start and self._progress.steps_to_target is None

    def _seconds(self) -> float:
        running = 0.0 if self._running_since is None else clock.now() - self._running_since
        return self._progress.seconds + running

    def _pause(self, device: torch.device) -> None:
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        self._progress.seconds = self._seconds()
        self._running_since = None

    def _note(self, step: int, score: float | None) -> None:
        progress = self._progress
        if score is not None and self.scale.at_least_as_good(score, progress.target):
            progress.steps_to_target = step
            progress.seconds_to_target = progress.seconds
            log.info(
                "Step %d: validation %s reached %s, after %.3g s of training",
                step,
                self.scale.label,
                self.scale.format(progress.target),
                progress.seconds,
            )
