"""What every problem defines. It may also change `defaults.py` and add `abilities.py`'s parts."""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

from torch import Tensor

from openlm.core.defaults import Batching, Rewards, Scoring, StateT
from openlm.core.noise import Noise
from openlm.core.observation import Observation
from openlm.core.problem import InstancesT, Problem
from openlm.core.registry import Registry
from openlm.core.verdicts import Verdicts


class Task(
    Batching[InstancesT],
    Rewards[InstancesT, StateT],
    Scoring[InstancesT],
    Problem,
    ABC,
    Generic[InstancesT, StateT],
):
    """A problem. Subclasses are frozen dataclasses whose fields are plain values.

    Instances and states are batches: tensors, or dataclasses of them, with a row for each instance.
    Only the members here are needed to begin with. docs/tasks.md is the guide, and
    `openlm.check_task` tests an implementation.
    """

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        TASKS.add(cls)

    @property
    @abstractmethod
    def network_shape(self) -> tuple[int, int]:
        """The network's number of features and of outputs."""

    @abstractmethod
    def generate(self, noise: Noise, length: int, density: float) -> InstancesT:
        """One instance for each row of `noise`, which is a pure function of that row.

        `length` and `density` are the settings of those names. The task decides what they mean.
        """

    @abstractmethod
    def start(self, instances: InstancesT, noise: Noise) -> StateT:
        """The first state of the `instances`. Any randomness must come from `noise`."""

    @abstractmethod
    def observe(self, instances: InstancesT, state: StateT) -> Observation:
        """What the policy sees of the `instances` in this `state`."""

    @abstractmethod
    def apply(self, instances: InstancesT, state: StateT, operator: Tensor) -> StateT:
        """The state of the `instances` after `operator`, which is int64 [rows].

        It may reuse the memory of the old `state`.
        """

    def running(self, instances: InstancesT, state: StateT) -> Tensor | None:
        """bool [rows]: those `instances` whose `state` `apply` still changes.

        None means that all of them run to the step limit.
        """
        return None

    @abstractmethod
    def step_limit(self, instances: InstancesT) -> int | Tensor:
        """The most steps of a rollout: one number, or int64 [rows] if the `instances` differ."""

    @abstractmethod
    def answers(self, instances: InstancesT, state: StateT) -> object:
        """What the verifier needs of the final `state` of the `instances`."""

    @abstractmethod
    def verify(self, instances: InstancesT, answers: Any) -> Verdicts:
        """Judge the `answers` to the `instances`, whichever solver gave them."""


TaskT = TypeVar("TaskT", bound=Task)

TASKS: Registry[Task] = Registry("task", "openlm.tasks", ".task")
