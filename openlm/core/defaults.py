"""What every task has a default for, in three small groups. docs/reference.md lists them all.

Users' tasks have members of their own, so a new one here needs a name that they would not choose.
"""

import dataclasses
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

import torch
from torch import Tensor

from openlm.core.abilities import NumberedTries
from openlm.core.errors import check_int
from openlm.core.overrides import defining_class
from openlm.core.problem import InstancesT, Line
from openlm.core.registry import is_built_in

if TYPE_CHECKING:
    from torchmetrics import Metric

StateT = TypeVar("StateT")


class Batching(Generic[InstancesT]):
    """How instances are sized and put into batches."""

    batch_budget: ClassVar[int] = 2**22  # the total `size` of an evaluation batch on a CPU
    batches_at_once: ClassVar[int] = 1  # of the training stream, to generate in one call
    # True promises that steps past a row's own limit change nothing. Otherwise the loop asks each
    # instance of a file for its limit alone, and holds its row to that.
    ignores_padding: ClassVar[bool] = False

    @property
    def uses_density(self) -> bool:
        """Whether `generate` reads its `density`. If not, setting one gets a warning."""
        return True

    def check_size(self, length: int, density: float, prefix: str) -> None:
        """Raise an `InputError` if `generate` cannot take this `length` and `density`.

        `prefix`, such as "data.test_", starts the two settings' names in the message.
        """
        check_int(f"{prefix}length", length, 1)

    def size(self, length: int, density: float) -> int:
        """The share of `batch_budget` that one instance of this `length` and `density` takes."""
        return length

    def select(self, instances: InstancesT, rows: Tensor) -> InstancesT:
        """A batch of those `instances` that int64 `rows` names. A row may be named twice."""
        batch: Any = instances  # a tensor, or a dataclass of them
        if isinstance(batch, Tensor):
            return batch[rows]  # type: ignore[return-value]
        fields = {k: v[rows] for k, v in vars(batch).items() if isinstance(v, Tensor)}
        return dataclasses.replace(batch, **fields)


class Rewards(Generic[InstancesT, StateT]):
    """What a policy learns from when it has no teacher."""

    steps_per_reward: ClassVar[int | None] = None  # see `reward`
    samples_operators: ClassVar[bool] = True  # false if a step is no single draw from the logits

    def reward(self: Any, instances: InstancesT, state: StateT) -> Tensor:
        """float [rows] for the final `state` of the `instances`. By default a solved row gets 1.

        To credit runs of steps apart, return [rows, rewards]. With `steps_per_reward`, reward r is
        the return from step r x `steps_per_reward` on, and NaN for a row that had finished by then.
        """
        return self.verify(instances, self.answers(instances, state)).solved.float()

    def reward_index(self, instances: InstancesT, steps: Tensor) -> Tensor:
        """Which reward of the `instances` each of int64 `steps` [rows, any] earns; -1 for none."""
        return steps // self.steps_per_reward if self.steps_per_reward else torch.zeros_like(steps)

    def rollout_score(self, instances: InstancesT, state: StateT) -> Tensor:
        """float [rows]: how good the whole rollout of the `instances` to this final `state` was.

        Evolution ranks by it, and curves show it.
        """
        return total_reward(self, self.reward(instances, state))

    def for_training(self) -> Self:
        """The task that training generates and explores, such as one with a lower step limit."""
        return self


def total_reward(task: Rewards, rewards: Tensor) -> Tensor:
    rewards = rewards.nan_to_num().view(len(rewards), -1)
    return rewards[:, 0] if task.steps_per_reward else rewards.sum(1)


class Scoring(Generic[InstancesT]):
    """What evaluation reports."""

    headline: ClassVar[str] = "solved_rate"  # the metric of reports, sweepers and best.ckpt
    rates: ClassVar[tuple[str, ...]] = ()  # metrics to report per second, in place of their totals
    samples_by_default: ClassVar[bool] = False  # the decoding where no setting gives one

    @property
    def headline_target(self) -> float | None:
        """The headline figure at which training has done its job, if there is one.

        A run then records the steps and the seconds that it took to get there on validation.
        """
        return None

    def attempts(self) -> int:
        """How many times evaluation tries each instance."""
        return 1

    def metrics(self) -> dict[str, "Metric"]:
        """Metrics by name. Each is updated with `Verdicts`, and is NaN when it saw nothing.

        If you override this, `solved_rate` is still reported beside your own.
        """
        from openlm.core.metrics import SolvedRate  # torchmetrics is slow to import

        return {"solved_rate": SolvedRate()}

    def predictions(self, instances: InstancesT, answers: Any, verdicts: Any) -> Iterator[Line]:
        """One line of predictions.jsonl, less its id, for each of the `instances`.

        `answers` and `verdicts` have a row for each try. The line shows the instance's best try,
        which is a solved one if there is any, and of those the best by `headline`.
        """
        tries = attempts_at(self, instances)
        solved = verdicts.solved.view(-1, tries)
        rows = torch.arange(0, solved.numel(), tries, device=solved.device)
        if tries > 1:
            from openlm.core.metrics import best_attempts  # torchmetrics is slow to import

            rows = rows + best_attempts(metrics_of(self)[self.headline], verdicts, tries)
        for answer, won in zip(_as_lists(answers, rows), solved.any(1).tolist(), strict=True):
            yield {"answer": answer, "status": "solved" if won else "wrong"}


def attempts_at(task: Scoring, instances: object) -> int:
    """The tries that evaluation makes at each instance of a batch."""
    own = task.attempts_at(instances) if isinstance(task, NumberedTries) else None
    return own or task.attempts()


def _as_lists(answers: object, rows: Tensor) -> list[object]:
    """Some rows of an array, or of a dataclass of tensors, as JSON can hold them."""
    if hasattr(answers, "tolist"):
        every = answers.tolist()
        return [every[row] for row in rows.tolist()]
    fields = {k: v[rows].tolist() for k, v in vars(answers).items() if isinstance(v, Tensor)}
    return [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]


def metrics_of(task: Scoring) -> dict[str, "Metric"]:
    """The task's metrics. Those that a user defines come on top of `solved_rate`."""
    own = task.metrics()
    if is_built_in(defining_class(type(task), "metrics") or Scoring):
        return own  # some leave it out, where it would be the headline again or mean nothing
    return own | {name: one for name, one in Scoring.metrics(task).items() if name not in own}
