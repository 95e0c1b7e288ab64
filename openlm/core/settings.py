"""Declaring a setting once, on the field or the constructor's argument that holds it:

    window: Annotated[int, Setting("The words that the policy sees.", low=1, high=64)] = 5

Checking its value, the warning when nothing reads it, and docs/settings.md all follow from that.
A subclass may give the field another default, and keeps the declaration.
"""

import inspect
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, get_args, get_origin

from openlm.core.errors import LARGEST, check_choice, check_flag, check_int, check_number
from openlm.core.usage import Condition


@dataclass(frozen=True)
class Setting:
    """`low` and `high` bound a number, and `choices` lists the texts that are allowed."""

    help: str
    low: float | None = None
    high: float | None = None
    choices: Collection[str] = ()
    used_only_when: tuple[Condition, ...] = ()
    shapes_policy: bool = False  # if true, evaluation takes the value from the policy's ckpt


@dataclass(frozen=True)
class Declaration:
    setting: Setting
    types: tuple[object, ...]  # as annotated, with NoneType if null is allowed

    def check(self, key: str, value: object) -> None:
        low, high = self.setting.low, self.setting.high
        if value is None and NoneType in self.types:
            return
        if self.setting.choices:
            check_choice(key, value, self.setting.choices)
        elif self.types == (bool,):
            check_flag(key, value)
        elif low is not None and int in self.types:
            check_int(key, value, int(low), LARGEST if high is None else high)
        elif low is not None:
            check_number(key, value, low, math.inf if high is None else high)


def declarations(kind: type) -> Mapping[str, Declaration]:
    """The declared settings of a class and of its bases, by name."""
    return _declarations(kind)


@cache
def _declarations(kind: type) -> Mapping[str, Declaration]:
    found = {}
    for base in reversed(kind.__mro__):
        of_constructor = getattr(vars(base).get("__init__"), "__annotations__", {})
        for name, annotation in (inspect.get_annotations(base) | of_constructor).items():
            if get_origin(annotation) is Annotated:
                hint, setting = get_args(annotation)[:2]
                types = get_args(hint) if isinstance(hint, UnionType) else (hint,)
                if isinstance(setting, Setting):
                    found[name] = Declaration(setting, types)
    return found


def check_values(kind: type, values: Mapping[str, object], group: str | None) -> None:
    """Refuse a value outside its declared range. `group` starts the key in the message."""
    for name, declared in declarations(kind).items():
        if name in values:
            declared.check(name if group is None else f"{group}.{name}", values[name])


def check_settings(owner: object, group: str) -> None:
    """As `check_values`, for an object that keeps its settings as attributes."""
    check_values(type(owner), vars(owner), group)
