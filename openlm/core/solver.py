"""The interface of everything that `solver=` selects, and the batches that it is given."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import torch

from openlm.core.noise import Noise
from openlm.core.task import Policy, Task

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Batch:
    instances: Any
    noise: Noise  # for whatever solves them; independent of what generated them
    ids: list[str | int]

    def to(self, device: torch.device, **options: Any) -> "Batch":
        """Lightning calls this on every batch. Batches are made on their device, and never move."""
        if self.noise.keys.device.type != device.type:
            raise RuntimeError(f"this batch was made on {self.noise.keys.device}, not on {device}")
        return self

    def repeat(self, task: Task[Any, Any], times: int) -> "Batch":
        """Each instance in `times` rows side by side, with noise of their own, and one id."""
        if times == 1:
            return self
        noise = self.noise.repeat(times)
        rows = torch.arange(len(noise.keys), device=noise.keys.device) // times
        return Batch(task.select(self.instances, rows), noise, self.ids)


@dataclass(frozen=True)
class Context:
    """What a run gives its solver besides the instances."""

    task: Task[Any, Any]
    network: Policy | None = None
    sample: bool = False
    rollout: str = "auto"
    advance: Callable[[int], None] = lambda count: None  # slow solvers report instances done

    @property
    def policy(self) -> Policy:
        if self.network is None:
            raise RuntimeError("this solver was given no policy")
        return self.network


class Solver(ABC):
    task_name: ClassVar[str | None] = None  # None: any task
    _path: str | None = None

    @property
    def uses_policy(self) -> bool:
        return False

    @property
    def label(self) -> str:
        """What a report calls it."""
        return type(self).__name__.lower()

    def note_path(self, context: Context, batch: Batch) -> str:
        """The path that a rollout of this batch takes, which is logged when it changes."""
        path = context.task.rollout_path(context.rollout, batch.instances, context.sample)
        if path != self._path:
            log.info("Rollout: %s, %s", path, "sampled" if context.sample else "greedy")
        self._path = path
        return path

    @abstractmethod
    def solve(self, context: Context, batch: Batch) -> Any:
        """Answers for the task's verifier."""

    def account(self, verdicts: Any) -> None:
        """Called with the verdicts on the batch just solved."""
        return

    def notes(self) -> list[dict[str, Any]] | None:
        """More fields for each line of predictions of the batch just solved."""
        return None

    def summary(self) -> dict[str, float | None]:
        """The solver's own figures over all batches so far."""
        return {}

    def shortfall(self) -> str | None:
        """Why the run, though its figures stand, must not count as a success."""
        return None
