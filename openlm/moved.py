"""Released names that now live elsewhere.

They are in users' imports and YAML files, and in the recipe of every stored ckpt.
"""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# An old module, and the modules that hold its names now.
MOVED = {
    "openlm.errors": ["openlm.core.errors"],
    "openlm.metrics": ["openlm.core.metrics"],
    "openlm.module": ["openlm.learn.module"],
    "openlm.noise": ["openlm.core.noise"],
    "openlm.objectives": ["openlm.learn.objectives"],
    "openlm.tasks.base": ["openlm.tasks", "openlm.core.task"],
    "openlm.tasks.check": ["openlm.learn.check"],
    "openlm.tasks.solver": ["openlm.core.solver"],
}


class _OldModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        homes = map(importlib.import_module, MOVED[self.__name__])
        if name == "__all__":
            return [key for home in homes for key in vars(home) if not key.startswith("_")]
        for home in () if name.startswith("__") else homes:
            if hasattr(home, name):
                return getattr(home, name)
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")


class _Importer:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _OldModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """Its names are looked up when they are used."""


def install() -> None:
    sys.meta_path.append(_Importer())
