"""What every task has a default for, in four small groups.

Users' tasks have members of their own, so a new one here needs a name that they would not choose.
"""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor

from openlm.core.errors import check_int
from openlm.core.overrides import defining_class
from openlm.core.registry import is_built_in
from openlm.core.settings import declarations

if TYPE_CHECKING:
    from torchmetrics import Metric


@dataclass(frozen=True)
class Verdicts:
    solved: Tensor  # bool [rows]


class Batching:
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
        """Refuse what `generate` cannot make. `prefix` starts the two settings' names."""
        check_int(f"{prefix}length", length, 1)

    def size(self, length: int, density: float) -> int:
        """One instance's share of memory, in any unit that suits `batch_budget`."""
        return length

    def select(self, instances: Any, rows: Tensor) -> Any:
        if isinstance(instances, Tensor):
            return instances[rows]
        fields = {k: v[rows] for k, v in vars(instances).items() if isinstance(v, Tensor)}
        return dataclasses.replace(instances, **fields)


class Rewards:
    """What a policy learns from when it has no teacher."""

    steps_per_reward: ClassVar[int | None] = None  # see `reward`
    samples_operators: ClassVar[bool] = True  # False: a step is no single draw from the logits

    def reward(self: Any, instances: Any, state: Any) -> Tensor:
        """float [rows] for a final state, or [rows, rewards] to credit runs of steps apart.

        With `steps_per_reward`, reward r is the return from step r x `steps_per_reward` on, and
        NaN for a row that had finished before that.
        """
        return self.verify(instances, self.answers(instances, state)).solved.float()

    def reward_index(self, instances: Any, steps: Tensor) -> Tensor:
        """Which reward each of int64 `steps` [rows, any] earns; -1 for none."""
        return steps // self.steps_per_reward if self.steps_per_reward else torch.zeros_like(steps)

    def rollout_score(self, instances: Any, state: Any) -> Tensor:
        """float [rows]: how good a whole rollout was. Evolution ranks by it, and curves show it."""
        return total_reward(self, self.reward(instances, state))

    def for_training(self) -> Any:
        """The task that training generates and explores, such as one with a lower step limit."""
        return self


def total_reward(task: Rewards, rewards: Tensor) -> Tensor:
    rewards = rewards.nan_to_num().view(len(rewards), -1)
    return rewards[:, 0] if task.steps_per_reward else rewards.sum(1)


class Scoring:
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
        """Metrics by name. Each is updated with `Verdicts`, and is NaN when it saw nothing."""
        from openlm.core.metrics import SolvedRate  # torchmetrics is slow to import

        return {"solved_rate": SolvedRate()}

    def predictions(self, instances: Any, answers: Any, verdicts: Any) -> Iterator[dict[str, Any]]:
        """One line of predictions.jsonl, less its id, for each instance.

        It shows the instance's best try: a solved one, and of those the best by `headline`.
        """
        solved = verdicts.solved.view(-1, self.attempts())
        rows = torch.arange(0, solved.numel(), self.attempts(), device=solved.device)
        if self.attempts() > 1:
            from openlm.core.metrics import best_attempts  # torchmetrics is slow to import

            rows = rows + best_attempts(metrics_of(self)[self.headline], verdicts, self.attempts())
        if hasattr(answers, "tolist"):
            every = answers.tolist()
            given = [every[row] for row in rows.tolist()]
        else:
            fields = {
                k: v[rows].tolist() for k, v in vars(answers).items() if isinstance(v, Tensor)
            }
            given = [
                dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)
            ]
        for answer, won in zip(given, solved.any(1).tolist(), strict=True):
            yield {"answer": answer, "status": "solved" if won else "wrong"}


def metrics_of(task: Scoring) -> dict[str, "Metric"]:
    """The task's metrics. Those that a user defines come on top of `solved_rate`."""
    own = task.metrics()
    if is_built_in(defining_class(type(task), "metrics") or Scoring):
        return own  # some leave it out, where it would be the headline again or mean nothing
    return own | {name: one for name, one in Scoring.metrics(task).items() if name not in own}


class PolicyReuse:
    """What a trained policy needs of a task that it is to run on."""

    # The fields that evaluation takes from the ckpt. Those declared with `shapes_policy` are added.
    policy_fields: ClassVar[tuple[str, ...]] = ()
    policy_family: ClassVar[str | None] = None  # tasks of one family can run each other's policies

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        declared = [name for name, one in declarations(cls).items() if one.setting.shapes_policy]
        if "policy_fields" not in vars(cls):
            cls.policy_fields = tuple(dict.fromkeys([*cls.policy_fields, *declared]))
