"""What every problem defines. It may also change `defaults.py` and add `abilities.py`'s parts."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, TypeVar

from torch import Tensor

from openlm.core.defaults import Batching, PolicyReuse, Rewards, Scoring, Verdicts
from openlm.core.noise import Noise
from openlm.core.observation import Observation
from openlm.core.registry import Registry

InstancesT = TypeVar("InstancesT")
StateT = TypeVar("StateT")


class Task(Batching, Rewards, Scoring, PolicyReuse, ABC, Generic[InstancesT, StateT]):
    """A problem. Subclasses are frozen dataclasses whose fields are plain values.

    Instances and states are batches: dataclasses of tensors with one row for each instance.
    docs/tasks.md is the guide, and `openlm.check_task` tests an implementation.
    """

    name: ClassVar[str]  # what a ckpt calls the task

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        TASKS.add(cls)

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

    def running(self, instances: InstancesT, state: StateT) -> Tensor | None:
        """bool [rows]: the rows that `apply` still changes. None: all run to the step limit."""
        return None

    @abstractmethod
    def step_limit(self, instances: InstancesT) -> int | Tensor:
        """The most steps of a rollout: one number, or int64 [rows] where rows differ."""

    @abstractmethod
    def answers(self, instances: InstancesT, state: StateT) -> Any:
        """What the verifier needs of a final state."""

    @abstractmethod
    def verify(self, instances: InstancesT, answers: Any) -> Verdicts: ...


TASKS: Registry[Task] = Registry("task", "openlm.tasks", ".task")
