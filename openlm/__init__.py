"""OpenLM: small networks that solve constraint problems by applying operators to a state.

The names here are the public API. They are loaded on first use, so `openlm --help` needs no torch.
"""

from typing import TYPE_CHECKING, Any

from openlm import moved
from openlm.core.errors import InputError

if TYPE_CHECKING:
    from openlm.api import generate, load_policy, read_instances, solve, verify

moved.install()

__all__ = ["InputError", "generate", "load_policy", "read_instances", "solve", "verify"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'openlm' has no attribute {name!r}")
    from openlm import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
