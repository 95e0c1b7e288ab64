"""A Lightning Trainer from the `trainer` settings."""

from pathlib import Path

from lightning import Callback, Trainer
from lightning.pytorch.plugins import CheckpointIO, ClusterEnvironment
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from openlm.core.building import Settings
from openlm.core.errors import InputError, check_int
from openlm.cuda import usability
from openlm.learn import lightning_internals as internals
from openlm.learn.saving import AtomicCheckpointIO
from openlm.runs import devices


def make_trainer(
    arguments: Settings, callbacks: list[Callback], needs_an_end: bool, root: Path | None
) -> Trainer:
    """`needs_an_end` says that something, such as a curriculum, depends on the number of steps."""
    internals.quieten()
    _check(arguments, needs_an_end)
    plugins: list[CheckpointIO | ClusterEnvironment] = [AtomicCheckpointIO()]
    if not devices.may_have_ranks(arguments):  # then a scheduler's variables are not about this run
        plugins.append(LightningEnvironment())
        internals.act_as_first_rank()
    given: Settings = arguments | {"accelerator": devices.accelerator(arguments["accelerator"])}
    own: Settings = {
        "callbacks": [*callbacks, *given.pop("callbacks", [])],
        "plugins": plugins,
        "logger": False,
        "default_root_dir": root,
        "check_val_every_n_epoch": None,
        "use_distributed_sampler": False,
        "enable_checkpointing": False,
        "enable_model_summary": False,
        "enable_progress_bar": False,
    }
    try:
        trainer = Trainer(**given, **own)
    except (MisconfigurationException, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"trainer: {error}") from error
    if internals.pickles_the_run(trainer):
        raise InputError(
            f"trainer.strategy={arguments['strategy']} is not supported, as a run cannot be "
            "pickled or forked: use trainer=ddp"
        )
    usability.started(trainer.strategy.root_device)
    return trainer


def _check(arguments: Settings, needs_an_end: bool) -> None:
    endless = arguments["max_time"] is not None and not needs_an_end
    check_int("trainer.max_steps", arguments["max_steps"], -1 if endless else 0)
    if "max_epochs" in arguments:
        raise InputError("the training stream has no epochs: set trainer.max_steps")
    if arguments["limit_val_batches"] not in (None, 0) or "limit_test_batches" in arguments:
        raise InputError("to limit validation or testing, set data.val_size or data.test_size")
    if not isinstance(arguments["max_time"], str | dict | None):
        raise InputError("trainer.max_time must be DD:HH:MM:SS, as 00:01:30:00")
