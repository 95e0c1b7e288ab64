"""OpenLM: small networks that solve constraint problems by applying operators to a state.

The names here are the public API. They are loaded on first use, so `openlm --help` needs no torch.
"""

import importlib
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from openlm.core.errors import InputError

if TYPE_CHECKING:
    from openlm.api.evaluating import evaluate, predict
    from openlm.api.openxor import generate, load_policy, read_instances, solve, verify
    from openlm.api.training import train
    from openlm.core.metrics import Mean
    from openlm.core.network import Network, Output
    from openlm.core.noise import Noise
    from openlm.core.objective import Objective
    from openlm.core.solver import Solver
    from openlm.core.task import Task
    from openlm.learn.check import check_task
    from openlm.learn.module import OpenLM


__all__ = [
    "InputError",
    "Mean",
    "Network",
    "Noise",
    "Objective",
    "OpenLM",
    "Output",
    "Solver",
    "Task",
    "check_task",
    "evaluate",
    "generate",
    "load_policy",
    "predict",
    "read_instances",
    "solve",
    "train",
    "verify",
]

_HOMES = {
    "api.openxor": ("generate", "load_policy", "read_instances", "solve", "verify"),
    "api.evaluating": ("evaluate", "predict"),
    "api.training": ("train",),
    "core.metrics": ("Mean",),
    "core.network": ("Network", "Output"),
    "core.noise": ("Noise",),
    "core.objective": ("Objective",),
    "core.solver": ("Solver",),
    "core.task": ("Task",),
    "learn.check": ("check_task",),
    "learn.module": ("OpenLM",),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"openlm.{home}"), name)
    if not name.startswith("_") and find_spec(f"openlm.{name}") is not None:
        return importlib.import_module(f"openlm.{name}")
    raise AttributeError(f"module 'openlm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
