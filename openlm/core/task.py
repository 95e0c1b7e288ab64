"""What a problem must provide for OpenLM to train and evaluate on it."""

import dataclasses
import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import torch
from torch import Tensor

from openlm.core.errors import InputError, check_int
from openlm.core.noise import Noise

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from torchmetrics import Metric

InstancesT = TypeVar("InstancesT")
StateT = TypeVar("StateT")

Policy = Callable[[Tensor], Tensor]  # float [..., features] -> logits [..., outputs]

_BUILT_IN = {"openxor": "openlm.tasks.openxor.task", "sat": "openlm.tasks.sat.task"}
_registered: dict[str, type["Task[Any, Any]"]] = {}


@dataclass(frozen=True)
class Observation:
    """What the policy sees of each row's state.

    With features [rows, features] the network gives one logit per operator. With features
    [rows, operators, features] it has one output, and scores each operator on its own.
    """

    features: Tensor
    available: Tensor | None = None  # bool [rows, operators]; None when all are

    def logits(self, policy: Policy) -> Tensor:
        logits = policy(self.features).flatten(1)
        return logits if self.available is None else logits.masked_fill(~self.available, -1e30)


@dataclass(frozen=True)
class Examples:
    """What to learn from: the loss is minus the weighted sum of log-probabilities."""

    observation: Observation
    weights: Tensor  # float [rows, operators]


@dataclass(frozen=True)
class Episodes:
    """Sampled rollouts. `credit` turns advantages, shaped as `rewards`, into their choices."""

    rewards: Tensor  # float [rows, parts]; a part is what is rewarded on its own; NaN: none
    credit: Callable[[Tensor], Examples]


@dataclass(frozen=True)
class Verdicts:
    solved: Tensor  # bool [rows]


@dataclass(frozen=True)
class Record:
    """One instance read from a file."""

    id: str | int
    size: int  # as `Task.size`
    data: Any
    kind: int = 0  # records of different kinds never share a batch


class Task(ABC, Generic[InstancesT, StateT]):
    """A problem. Subclasses are frozen dataclasses whose fields are plain values.

    Instances and states are batches: dataclasses of tensors with one row for each instance.
    docs/tasks.md is the guide, and `openlm.learn.check.check_task` tests an implementation.
    """

    name: ClassVar[str]  # what a ckpt calls the task
    headline: ClassVar[str] = "solved_rate"  # the metric that reports plot and sweepers maximise
    policy_fields: ClassVar[tuple[str, ...]] = ()  # the fields that a trained policy depends on
    file_suffixes: ClassVar[tuple[str, ...]] = ()  # what to read in a folder
    rates: ClassVar[tuple[str, ...]] = ()  # metrics to report per second, in place of their totals
    steps_per_part: ClassVar[int] = 2**62  # see `reward`
    batch_budget: ClassVar[int] = 2**22  # the total `size` of an evaluation batch

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "name" in vars(cls):
            _registered[cls.name] = cls

    # What every task defines.

    @property
    @abstractmethod
    def network_shape(self) -> tuple[int, int]:
        """The network's number of features and of outputs."""

    @abstractmethod
    def generate(self, noise: Noise, length: int, density: float) -> InstancesT:
        """One instance for each row of `noise`, a pure function of that row."""

    @abstractmethod
    def start(self, instances: InstancesT, noise: Noise) -> StateT: ...

    @abstractmethod
    def observe(self, instances: InstancesT, state: StateT) -> Observation: ...

    @abstractmethod
    def apply(self, instances: InstancesT, state: StateT, operator: Tensor) -> StateT:
        """The state after `operator`, int64 [rows]. It may reuse the old state's memory."""

    @abstractmethod
    def step_limit(self, instances: InstancesT) -> int: ...

    @abstractmethod
    def answers(self, instances: InstancesT, state: StateT) -> Any:
        """What the verifier needs of a final state."""

    @abstractmethod
    def verify(self, instances: InstancesT, answers: Any) -> Verdicts: ...

    # What a task may change.

    def check_size(self, length: int, density: float, prefix: str) -> None:
        """Refuse what `generate` cannot make. `prefix` starts the two settings' names."""
        check_int(f"{prefix}length", length, 1)

    def size(self, length: int, density: float) -> int:
        """One instance's share of memory, in any unit that suits `batch_budget`."""
        return length

    def select(self, instances: Any, rows: Tensor) -> InstancesT:
        fields = {k: v[rows] for k, v in vars(instances).items() if isinstance(v, Tensor)}
        selected: InstancesT = dataclasses.replace(instances, **fields)
        return selected

    def running(self, instances: InstancesT, state: StateT) -> Tensor | None:
        """bool [rows]: the rows that `apply` still changes. None: all run to the step limit."""
        return None

    def reward(self, instances: InstancesT, state: StateT) -> Tensor:
        """For `objective=reinforce`: float [rows], or [rows, parts] to credit steps apart.

        Part p is the return of the `steps_per_part` steps from p x `steps_per_part` on, and NaN
        for a row that had finished before them.
        """
        return self.verify(instances, self.answers(instances, state)).solved.float()

    def demonstrate(self, instances: InstancesT) -> Examples:
        """A teacher's choices, for `objective=imitation`."""
        raise NotImplementedError

    def explore(self, policy: Policy, instances: InstancesT, noise: Noise) -> Episodes | None:
        """Sampled rollouts by a faster path than the step loop, where the task has one."""
        return None

    def rollout_path(self, requested: str, instances: InstancesT, sample: bool) -> str:
        """The path that `rollout=requested` takes: "step", or one that `fast_rollout` runs."""
        if requested not in ("auto", "step"):
            raise InputError(f"rollout must be auto or step for task={self.name}, not {requested}")
        return "step"

    def fast_rollout(
        self, policy: Policy, instances: InstancesT, noise: Noise, sample: bool
    ) -> Any:
        """The step loop's answers, sooner."""
        raise NotImplementedError

    def for_training(self) -> "Task[InstancesT, StateT]":
        """The task that rollouts for learning run on, such as one with a lower step limit."""
        return self

    def for_warm_up(self) -> "Task[InstancesT, StateT] | None":
        """A task whose rollouts are over at once, if the first one compiles code. Not timed."""
        return None

    def attempts(self) -> int:
        """How many times evaluation tries each instance."""
        return 1

    def metrics(self) -> dict[str, "Metric"]:
        """Metrics by name. Each is updated with `Verdicts`, and is NaN when it saw nothing."""
        from openlm.core.metrics import SolvedRate  # torchmetrics is slow to import

        return {"solved_rate": SolvedRate()}

    def predictions(
        self, instances: InstancesT, answers: Any, verdicts: Any
    ) -> Iterator[dict[str, Any]]:
        """One line of predictions.jsonl, less its id, for each instance."""
        for answer, solved in zip(answers.tolist(), verdicts.solved.tolist(), strict=True):
            yield {"answer": answer, "status": "solved" if solved else "wrong"}

    def read(self, path: Path) -> Iterator[Record]:
        raise InputError(f"task={self.name} has no file format, so it cannot read {path}")

    def collate(self, records: Sequence[Record], device: torch.device) -> InstancesT:
        raise NotImplementedError

    def check_fits_policy(self, record: Record) -> None:
        """Refuse an instance that this task's policy cannot take."""
        return

    def draw(self, instances: InstancesT, answers: Any) -> "Figure | None":
        """A picture of the first row's rollout."""
        return None

    def certify(self, policy: Policy, device: torch.device) -> bool | None:
        """Whether the greedy policy solves every satisfiable instance. None: cannot be decided."""
        return None


def task_class(name: str) -> type[Task[Any, Any]]:
    """The task registered under `name`. A ckpt can pick a task, but never code to import."""
    if name in _BUILT_IN:
        importlib.import_module(_BUILT_IN[name])
    if name not in _registered:
        known = ", ".join(sorted({*_BUILT_IN, *_registered}))
        raise InputError(f"unknown task {name!r} (known: {known}); import its module first")
    return _registered[name]
