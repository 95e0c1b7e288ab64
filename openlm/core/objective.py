"""The interface of everything that `objective=` selects."""

from abc import ABC, abstractmethod
from typing import ClassVar

from torch import Tensor

from openlm.core.batch import Batch, Context
from openlm.core.network import Network
from openlm.core.task import Task


class Objective(ABC):
    """Its constructor's arguments are its `objective.*` keys. Only `__call__` is required.

    Modules and parameters among its attributes are trained with the network, and saved with it.
    """

    uses_teacher: ClassVar[bool | None] = None  # None: not said
    shares_batches: ClassVar[bool] = False  # whether every DDP rank gets the same batch
    sets_weights: ClassVar[bool] = False  # if true, the optimiser leaves the weights as they are

    @property
    def steps_per_batch(self) -> int:
        """How many consecutive steps are given the same batch."""
        return 1

    def check(self, task: Task) -> None:
        """Refuse a task that cannot be learned this way."""
        return

    def setup(self, task: Task, network: Network) -> None:
        """Make the modules whose sizes depend on `task` and `network`. torch is seeded for it."""
        return

    @abstractmethod
    def __call__(self, context: Context, batch: Batch) -> dict[str, Tensor]:
        """The batch's "loss", and any other scalars worth a curve."""
