"""One folder for each problem, and the task interface under the names that it was released with."""

from typing import ClassVar

from openlm.core import task
from openlm.core.abilities import FastRollout, FileFormat, Picture, Proof, Record, Teacher
from openlm.core.network import Edges
from openlm.core.observation import Episodes, Examples, Observation
from openlm.core.task import InstancesT, StateT
from openlm.core.verdicts import Verdicts

__all__ = [
    "Edges",
    "Episodes",
    "Examples",
    "FastRollout",
    "FileFormat",
    "Observation",
    "Picture",
    "Proof",
    "Record",
    "Task",
    "Teacher",
    "Verdicts",
]


class Task(task.Task[InstancesT, StateT], Teacher, FileFormat, FastRollout, Picture, Proof):
    """`openlm.Task` with the abilities' defaults mixed in. Those that it overrides take effect."""

    steps_per_part: ClassVar[int]  # another name for `steps_per_reward`

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        if "steps_per_part" in vars(cls):
            cls.steps_per_reward = cls.steps_per_part

    @classmethod
    def __subclasshook__(cls, other: type) -> bool:
        return task.Task in other.__mro__ if cls is Task else NotImplemented
