"""The part of every task that needs no torch."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from openlm.core.settings import declarations

InstancesT = TypeVar("InstancesT")
Line = dict[str, object]  # one line of a JSON Lines file


@dataclass(frozen=True)
class Record:
    """One instance that was read from a file.

    Attributes:
        id: What predictions and messages call the instance.
        size: Its share of memory, in the unit of `Task.size`.
        data: Any object that can be pickled. The task's `collate` turns these into a batch.
        kind: Records of different kinds never share a batch.
    """

    id: str | int
    size: int
    data: Any
    kind: int = 0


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

    def bundled_ckpt_for(self, record: Record) -> str:
        """The same for one `record` of a user's, which another policy may suit better."""
        return self.bundled_ckpt_name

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


def with_default_fields(task: ProblemT, names: Collection[str]) -> ProblemT:
    return with_fields(task, **{name: x for name, x in fields_of(task).items() if name in names})
