"""Released names that now live elsewhere.

They are in users' imports and YAML files, and in the recipe of every stored ckpt.
"""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

# An old module, and the modules that hold its names now.
MOVED = {
    "openlm.errors": ["openlm.core.errors"],
    "openlm.metrics": ["openlm.core.metrics"],
    "openlm.module": ["openlm.learn.module"],
    "openlm.noise": ["openlm.core.noise"],
    "openlm.objectives": ["openlm.learn.imitation", "openlm.learn.reinforce"],
    "openlm.tasks.base": ["openlm.tasks", "openlm.core.network"],
    "openlm.tasks.check": ["openlm.learn.check"],
    "openlm.tasks.solver": ["openlm.core.solver"],
}

# Modules that released a class, and still export it though it is defined elsewhere.
_STILL_EXPORTING = ("openlm.rollout", "openlm.tasks.openxor.baselines", "data_modules")

# What was built in when format 1 was stored. A user may own any name that came later.
OPTIONS_OF_FORMAT_1 = {
    "data": "default",
    "experiment": "optuna paper paper_literal word_xor",
    "logger": "csv wandb",
    "model": "mlp_32 mlp_64 mlp_128 mlp_256",
    "objective": "imitation reinforce",
    "solver": "backtracking beam deepseek_r1 exact frontier gpt_oss_20b greedy hybrid llm novelty "
    "policy probsat random walksat",
    "task": "openxor sat",
    "trainer": "ddp default",
}
TASKS_OF_FORMAT_1 = OPTIONS_OF_FORMAT_1["task"].split()


def present_path(path: str) -> str:
    """Where the class at a released path is defined now. Any other path is left unimported."""
    module, _, name = path.rpartition(".")
    if module not in (*MOVED, *_STILL_EXPORTING):
        return path
    kind = getattr(importlib.import_module(module), name, None)
    return f"{kind.__module__}.{kind.__qualname__}" if isinstance(kind, type) else path


class _OldModule(ModuleType):
    def __getattr__(self, name: str) -> object:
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
