"""Classes by name. A ckpt can pick a task or a network from here, but never code to import."""

import importlib
import pkgutil
from typing import Generic, TypeVar

from openlm.core.errors import InputError

T = TypeVar("T")


def is_built_in(kind: type) -> bool:
    return kind.__module__.startswith("openlm.")


class Registry(Generic[T]):
    """Built-in classes and users' are kept apart, so a new built-in never takes a user's name.

    The built-in called NAME is defined in the module `package`.NAME + `suffix`.
    """

    def __init__(self, noun: str, package: str, suffix: str = "") -> None:
        self.noun, self.package, self.suffix = noun, package, suffix
        self._classes: dict[tuple[str, bool], type[T]] = {}

    def add(self, kind: type[T]) -> None:
        if "name" in vars(kind):
            self._classes[vars(kind)["name"], is_built_in(kind)] = kind

    def built_in_names(self) -> list[str]:
        modules = pkgutil.iter_modules(importlib.import_module(self.package).__path__)
        return [module.name for module in modules if module.ispkg == bool(self.suffix)]

    def find(self, name: str, built_in: bool | None = None) -> type[T]:
        """With `built_in` None, the user's class of that name, or else ours."""
        if not built_in and (name, False) in self._classes:
            return self._classes[name, False]
        if built_in is not False and name in self.built_in_names():
            importlib.import_module(f"{self.package}.{name}{self.suffix}")
            return self._classes[name, True]
        own = (name for name, ours in self._classes if not ours)
        known = ", ".join(sorted({*self.built_in_names(), *own} - {name}))
        raise InputError(
            f"unknown {self.noun} {name!r} (known: {known}); import its module first, by choosing "
            "it on the command line or with --import"
        )
