"""The interface of everything that `solver=` selects, and the batches that it is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from openlm.noise import Noise
from openlm.tasks.base import Policy, Task


@dataclass(frozen=True)
class Batch:
    instances: Any
    noise: Noise  # for whatever solves them; independent of what generated them
    ids: list[str | int]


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

    @property
    def uses_policy(self) -> bool:
        return False

    def warm_up(self, context: Context, batch: Batch) -> None:
        """Called before the first batch is timed: the place to compile."""
        return

    @abstractmethod
    def solve(self, context: Context, batch: Batch) -> Any:
        """Answers for the task's verifier."""

    def account(self, verdicts: Any) -> None:
        """Called with the verdicts on the batch just solved."""
        return

    def summary(self) -> dict[str, float | None]:
        """The solver's own figures over all batches so far."""
        return {}

    def shortfall(self) -> str | None:
        """Why the run, though its figures stand, must not count as a success."""
        return None
