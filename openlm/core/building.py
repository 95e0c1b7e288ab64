"""From a group of plain settings to the object that it describes."""

import importlib
import inspect
from collections.abc import Callable, Collection, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from openlm.core.errors import InputError

T = TypeVar("T")
Settings = dict[str, Any]  # a configuration, or one of its groups, as nested plain values


def locate(path: str) -> object:
    """What a dotted path, such as a `_target_`, names. It must come from the user, not a ckpt."""
    module, _, name = path.rpartition(".")
    try:
        try:
            home: object = importlib.import_module(module or name)
        except ModuleNotFoundError as error:
            if error.name != module or "." not in module:
                raise
            home = locate(module)  # a class inside a class
        return getattr(home, name) if module else home
    except (AttributeError, ImportError, ValueError) as error:
        is_here = Path(f"{getattr(error, 'name', None)}.py").is_file()
        advice = "; it is in this folder, so put PYTHONPATH=. before the command" if is_here else ""
        raise InputError(f"cannot import {path}: {error}{advice}") from error


def class_path(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def target_of(
    base: type[T], settings: Settings, group: str, default: type | None = None
) -> tuple[type[T], Settings]:
    """A group's `_target_`, which must be a `base`, and its other keys."""
    if not isinstance(settings[group], Mapping):
        raise InputError(f"{group} is a group of keys, and cannot be set to {settings[group]!r}")
    arguments = dict(settings[group])
    name = arguments.pop("_target_", None)
    try:
        target = (default or base) if name is None else locate(str(name))
    except InputError as error:
        raise InputError(f"{group}._target_: {error}") from error
    if not (isinstance(target, type) and issubclass(target, base)):
        raise InputError(f"{group}._target_ must be a {base.__name__} class, not {name}")
    return target, arguments


@cache
def _parameters_of(constructor: Callable[..., None]) -> list[inspect.Parameter]:
    return list(inspect.signature(constructor).parameters.values())[1:]


def check_keys(
    kind: type[object],
    arguments: Mapping[str, object],
    group: str,
    given: Collection[str] | int = (),
) -> None:
    """`given` are the constructor's arguments that are no settings: their names, or a count."""
    parameters = _parameters_of(kind.__init__)
    if kind.__init__ is object.__init__:
        parameters = []
    if isinstance(given, int):
        parameters = parameters[given:]
    else:
        parameters = [one for one in parameters if one.name not in given]
    allowed = [one.name for one in parameters if one.kind is not one.VAR_POSITIONAL]
    if not any(one.kind is one.VAR_KEYWORD for one in parameters):
        for key in arguments.keys() - allowed:
            keys = ", ".join(allowed) or "none"
            raise InputError(f"{group}.{key} is not a key here; the keys are: {keys}")
    for one in parameters:
        required = one.default is one.empty and one.kind in (
            one.POSITIONAL_OR_KEYWORD,
            one.KEYWORD_ONLY,
        )
        if required and one.name not in arguments:
            raise InputError(f"{group}.{one.name} has no default: set it")


def build(base: Callable[..., T], settings: Settings, group: str, **extra: object) -> T:
    """The group's object, which must be of the class `base`. `extra` are further arguments."""
    target, arguments = target_of(cast(type[T], base), settings, group)
    check_keys(target, arguments, group, extra)
    return target(**arguments, **extra)
