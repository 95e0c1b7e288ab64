"""The `logger` settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from openlm.core.errors import InputError
from openlm.core.settings import Setting, check_settings
from openlm.core.usage import equals

_FOR_WANDB = (equals("logger.kind", "wandb"),)


@dataclass(frozen=True)
class Tracking:
    """Where a run's figures go, besides the CSV file that is always written."""

    kind: Annotated[
        str, Setting("W&B is online with a key, and else offline.", choices=("wandb", "csv"))
    ] = "wandb"
    project: Annotated[
        str, Setting("The W&B project, or else WANDB_PROJECT.", used_only_when=_FOR_WANDB)
    ] = "openlm"
    entity: Annotated[str | None, Setting("The W&B user or team.", used_only_when=_FOR_WANDB)] = (
        None
    )
    name: Annotated[
        str | None, Setting("The run's name. null is its folder's.", used_only_when=_FOR_WANDB)
    ] = None
    group: Annotated[
        str | None, Setting("The run's group. null is its sweep's name.", used_only_when=_FOR_WANDB)
    ] = None
    tags: Annotated[Sequence[str], Setting("The run's tags.", used_only_when=_FOR_WANDB)] = ()
    send_own_pictures: Annotated[
        bool,
        Setting(
            "Whether W&B gets a picture of an instance from a file.", used_only_when=_FOR_WANDB
        ),
    ] = False
    send_machine: Annotated[
        bool,
        Setting(
            "Whether W&B gets the host's name, the git remote, the command and the packages.",
            used_only_when=_FOR_WANDB,
        ),
    ] = False

    def __post_init__(self) -> None:
        check_settings(self, "logger")
        if not isinstance(self.tags, list | tuple):
            raise InputError(f"logger.tags must be a list, as [a,b], not {self.tags!r}")
