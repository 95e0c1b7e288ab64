"""The part of every task that needs no torch."""

import dataclasses
from typing import TYPE_CHECKING, ClassVar, TypeVar

from openlm.core.registry import Registry
from openlm.core.settings import declarations

if TYPE_CHECKING:
    from openlm.core.task import Task

InstancesT = TypeVar("InstancesT")
Line = dict[str, object]  # one line of a JSON Lines file

TASKS: "Registry[Task]" = Registry("task", "openlm.tasks", ".task")


class Problem:
    """A task's name, and what a trained policy needs of a task that it is to run on."""

    name: ClassVar[str]  # what a ckpt calls the task
    # The fields that evaluation takes from the ckpt. Those declared with `shapes_policy` are added.
    policy_fields: ClassVar[tuple[str, ...]] = ()
    policy_family: ClassVar[str | None] = None  # tasks of one family can run each other's policies

    @property
    def bundled_ckpt_name(self) -> str:
        """What `ckpt_path=bundled` stands for, among the files of openlm/bundled."""
        return self.name

    def check_policy_from(self, trained: "Problem") -> None:
        """Raise an `InputError` if a policy that learned the task `trained` does not suit this."""
        return

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        declared = [name for name, one in declarations(cls).items() if one.setting.shapes_policy]
        if "policy_fields" not in vars(cls):
            cls.policy_fields = tuple(dict.fromkeys([*cls.policy_fields, *declared]))


ProblemT = TypeVar("ProblemT", bound=Problem)


def fields_of(task: Problem | type[Problem]) -> dict[str, object]:
    """The names of a task's settings, each with its default."""
    is_dataclass = dataclasses.is_dataclass(task)
    return {one.name: one.default for one in dataclasses.fields(task)} if is_dataclass else {}  # type: ignore[arg-type]


def with_fields(task: ProblemT, **changes: object) -> ProblemT:
    """A copy of the task with other values for some of its settings."""
    return dataclasses.replace(task, **changes) if changes else task  # type: ignore[type-var]
