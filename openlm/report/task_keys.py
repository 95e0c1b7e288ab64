"""Which of a task's keys decide the problem, and which only how it is solved."""

from contextlib import suppress
from functools import cache

from openlm.core import usage
from openlm.core.errors import InputError
from openlm.core.settings import declarations
from openlm.core.task import TASKS
from openlm.search import SearchTask

_OF_SOLVING = (
    usage.NETWORK_RUNS,
    usage.SEARCHING,
    usage.EXPLORING,
    usage.TEACHING,
    usage.GENERATING_TO_TRAIN,
)


def keys_of_policy(task: str) -> frozenset[str]:
    """Those that mean nothing to a solver without a network."""
    return _keys_used_only_when(task, (usage.NETWORK_RUNS,))


def keys_of_solving(task: str) -> frozenset[str]:
    """Those that leave the instances, and what counts as a solution, as they are."""
    return _keys_used_only_when(task, _OF_SOLVING)


@cache
def _keys_used_only_when(task: str, conditions: tuple[usage.Condition, ...]) -> frozenset[str]:
    """A report imports no user's task. Of its keys, only those of every search task are known."""
    kind: type = SearchTask
    with suppress(InputError):
        kind = TASKS.find(task, built_in=True)
    return frozenset(
        f"task.{name}"
        for name, declared in declarations(kind).items()
        if any(condition in conditions for condition in declared.setting.used_only_when)
    )
