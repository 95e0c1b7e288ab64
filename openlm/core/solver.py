"""The interface of everything that `solver=` selects."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from openlm.core.batch import Batch, Context
from openlm.core.errors import InputError
from openlm.core.problem import Line
from openlm.core.task import Task


class Solver(ABC):
    """Whatever answers instances: a policy, a hand-made baseline, or a search that uses both.

    Its constructor's arguments are its `solver.*` keys. Only `solve` is required.
    """

    task_name: ClassVar[str | None] = None  # it is for this task and its subclasses; None: any
    takes_search_steps: ClassVar[bool] = True  # false if a search task's limits mean nothing to it
    # If true, it ends once `context.budget` is spent, so it takes a time limit on any task.
    heeds_context_budget: ClassVar[bool] = False

    @property
    def uses_policy(self) -> bool:
        """Whether `context.policy` is to be loaded from `ckpt_path`."""
        return False

    @property
    def makes_rollouts(self) -> bool:
        """Whether it reads the settings `rollout` and `cuda_paths`."""
        return self.uses_policy

    @property
    def label(self) -> str:
        """What a report calls it."""
        return type(self).__name__.lower()

    def check(self, task: Task) -> None:
        """Raise an `InputError` if it cannot solve the `task`."""
        names = [vars(base).get("name") for base in type(task).__mro__]
        if self.task_name is not None and self.task_name not in names:
            raise InputError(f"this solver is for task={self.task_name}, not task={task.name}")

    @abstractmethod
    def solve(self, context: Context, batch: Batch) -> object:
        """Answers to `batch.instances`, in the form that the verifier of `context.task` takes."""

    def account(self, verdicts: Any) -> None:
        """This is called with the `verdicts` on the batch just solved, to keep figures of them."""
        return

    def notes(self) -> list[Line] | None:
        """More fields for each line of predictions of the batch just solved."""
        return None

    def summary(self) -> dict[str, float | None]:
        """The solver's own figures over all batches so far."""
        return {}

    def shortfall(self) -> str | None:
        """Why the run, though its figures stand, must not count as a success."""
        return None
