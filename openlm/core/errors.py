"""The error that a user's mistake raises, and the checks on settings that raise it."""

import importlib
import math
import re
from collections.abc import Collection
from numbers import Integral, Real
from types import ModuleType

LARGEST = 2**62  # of any count, so that it fits a tensor


class InputError(ValueError):
    """Bad input. Commands print its message, without a traceback, and exit 2."""


def explain(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def is_out_of_memory(error: BaseException) -> bool:
    worded = re.search(
        "allocate memory|out of memory|bad_alloc|size calculation overflow", str(error)
    )
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and bool(worded))


def check_int(key: str, value: object, low: int, high: float = LARGEST) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        too_large = isinstance(value, int) and value > high
        allowed = _range(low, high if too_large or high != LARGEST else math.inf)
        raise InputError(f"{key} must be a whole number {allowed}, not {value!r}")


def check_number(key: str, value: object, low: float, high: float = math.inf) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not max(low, -1e300) <= value <= min(high, 1e300)  # type: ignore[operator]
    ):
        raise InputError(f"{key} must be a number {_range(low, high)}, not {value!r}")


def check_flag(key: str, value: object) -> None:
    if not isinstance(value, bool):
        raise InputError(f"{key} must be true or false, not {value!r}")


def check_choice(key: str, value: object, allowed: Collection[str]) -> None:
    if not isinstance(value, str) or value not in allowed:
        raise InputError(f"{key} must be one of {', '.join(allowed)}, not {value!r}")


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(missing_extra(extra, f"{purpose} needs {error.name}")) from error


def missing_extra(extra: str, need: str) -> str:
    return f"{need}: install the '{extra}' extra, with pip install '.[{extra}]' in a checkout"


def _range(low: float, high: float) -> str:
    return f"of at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
