"""All that OpenLM needs of Lightning beyond its documented interface.

If a new version of Lightning breaks OpenLM, look here first. This was written against 2.6, and
tests/commands/test_resume.py exercises each function.
"""

import logging
import signal
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from lightning import Callback, Trainer
from lightning.pytorch.utilities import rank_zero_only

CallbackT = TypeVar("CallbackT", bound=Callback)
Checkpoint = dict[str, Any]  # a ckpt's contents, as Lightning hands them to its hooks

# Lightning's handlers of these would exit 0 without saving, and can hang under DDP.
SIGNALS_IT_TAKES = [
    getattr(signal, name) for name in ("SIGTERM", "SIGUSR1") if hasattr(signal, name)
]

_NOT_THE_USERS_CONCERN = (
    ".*LeafSpec",  # Lightning's use of torch
    "You're resuming from a checkpoint",  # the stream resumes
    r"Found \d+ module\(s\) in eval mode",  # an objective's frozen copies
)


def quieten() -> None:
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for message in _NOT_THE_USERS_CONCERN:
        warnings.filterwarnings("ignore", message)


def act_as_first_rank() -> None:
    """Lightning reads a scheduler's rank on import, even if this process trains alone."""
    rank_zero_only.rank = 0  # type: ignore[attr-defined]


def callbacks_of(trainer: Trainer, kind: type[CallbackT]) -> list[CallbackT]:
    return [one for one in vars(trainer)["callbacks"] if isinstance(one, kind)]


def is_logged(trainer: Trainer, step: int) -> bool:
    """Whether the curves get a point once this step is done."""
    return step % vars(trainer)["log_every_n_steps"] == 0 or step == trainer.max_steps


def validates_after(trainer: Trainer, step: int) -> bool:
    """Whether Lightning's loop validates once this step is done."""
    return step * trainer.accumulate_grad_batches % (trainer.val_check_batch or 1) == 0


def validation_batches(trainer: Trainer) -> Iterable[Any]:
    return vars(trainer)["datamodule"].val_dataloader()


def has_launcher(trainer: Trainer) -> bool:
    return trainer.strategy.launcher is not None


def pickles_the_run(trainer: Trainer) -> bool:
    """Whether the strategy starts its ranks by spawning or forking."""
    return "MultiProcessing" in type(trainer.strategy.launcher).__name__


def starts_its_ranks(trainer: Trainer) -> bool:
    """Whether this process would start the others, where torchrun or Slurm has not."""
    environment = getattr(trainer.strategy, "cluster_environment", None)
    return trainer.world_size > 1 and not (environment and environment.creates_processes_externally)


def terminate_other_ranks(trainer: Trainer) -> None:
    if trainer.strategy.launcher is not None:
        trainer.strategy.launcher.kill(signal.SIGTERM)


@contextmanager
def without_barrier(trainer: Trainer) -> Iterator[None]:
    """Saving ends with a barrier, which no other rank will reach once a step was cut short."""
    vars(trainer.strategy)["barrier"] = lambda name=None: None
    try:
        yield
    finally:
        del vars(trainer.strategy)["barrier"]


def rewind_to_last_step(checkpoint: Checkpoint, trainer: Trainer) -> None:
    """Set Lightning's counters as they are between steps, so that no batch is half done."""
    loop = checkpoint["loops"]["fit_loop"]
    batches = trainer.global_step * trainer.accumulate_grad_batches
    for name, count in (
        ("epoch_loop.batch_progress", batches),
        ("epoch_loop.val_loop.batch_progress", 0),
    ):
        for span in ("total", "current"):
            loop[name][span] = dict.fromkeys(loop[name][span], count)
        loop[name]["is_last_batch"] = False
