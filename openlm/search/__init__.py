"""Local search as a task. A problem is an encoding, a generator, a reader and a verifier."""

import importlib
from typing import TYPE_CHECKING

from openlm.kernels.named_features import feature
from openlm.kernels.nogoods.indexing import Nogoods

if TYPE_CHECKING:
    from openlm.problems.mixed.program import MixedIntegerProgram
    from openlm.problems.programs.program import BinaryProgram
    from openlm.search.problems import Answers
    from openlm.search.task import SearchTask

__all__ = ["Answers", "BinaryProgram", "MixedIntegerProgram", "Nogoods", "SearchTask", "feature"]

# These are loaded on first use, so that solving a program needs no torch.
_HOMES = {
    "Answers": "openlm.search.problems",
    "BinaryProgram": "openlm.problems.programs.program",
    "MixedIntegerProgram": "openlm.problems.mixed.program",
    "SearchTask": "openlm.search.task",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'openlm.search' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
