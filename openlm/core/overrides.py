"""Finding the methods that a user has overridden, so that no faster path skips one."""

from collections.abc import Iterable

# What the step loop calls, and what learning from rewards calls besides.
STEP_METHODS = ("start", "observe", "apply", "running", "step_limit", "answers")
REWARD_METHODS = ("reward", "reward_index", "rollout_score")


def defining_class(kind: type, name: str) -> type | None:
    """The class that an object of this kind gets the member from."""
    return next((base for base in kind.__mro__ if name in vars(base)), None)


def is_overridden(kind: type, base: type, name: str) -> bool:
    """Whether the class inherits from `base`, and has its own version of that member."""
    return issubclass(kind, base) and defining_class(kind, name) is not base


def overridden_after(task: object, shortcut: str, methods: Iterable[str]) -> list[str]:
    """Those of `methods` that a subclass has overridden since `shortcut` was defined.

    A shortcut, such as a kernel, stands in for the methods as its own class has them. It knows
    nothing of a later version, and would skip it.
    """
    bases = type(task).__mro__
    later = bases[: bases.index(defining_class(type(task), shortcut) or object)]
    return [name for name in methods if any(name in vars(base) for base in later)]
