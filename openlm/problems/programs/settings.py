"""The settings of the tasks on binary programs, and the limits that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from openlm.core.budget import MAX_FLIPS, Budget
from openlm.core.errors import InputError
from openlm.core.settings import Setting, check_settings
from openlm.core.usage import EXPLORING, GENERATING, NETWORK_RUNS, SEARCHING
from openlm.kernels.named_features import PROGRAM_COUNTERS, FeatureSet
from openlm.problems.programs.families import FAMILIES, GROUPS

USUAL_FEATURES = ("gain_per_cost", "net_gain", "idleness", "lowers_cost")
_MOST_WORK = 10**9


@dataclass(frozen=True)
class ProgramSettings:
    """A generated program has about `length` variables."""

    family: Annotated[
        str,
        Setting(
            "The kind of generated programs. The last three draw a kind for each program.",
            choices=(*FAMILIES, *GROUPS),
            used_only_when=(GENERATING,),
        ),
    ] = "mixed"
    tries: Annotated[
        int | None,
        Setting(
            "The searches of each test instance. null is one for each thread.",
            low=1,
            high=100_000,
            used_only_when=(SEARCHING,),
        ),
    ] = 1
    max_flips: Annotated[
        int | None,
        Setting("The most steps of a try.", low=0, high=MAX_FLIPS, used_only_when=(SEARCHING,)),
    ] = None
    max_work: Annotated[
        float | None,
        Setting(
            "The most work of a try, as counted by the search. A unit takes about a millisecond.",
            low=0,
            high=_MOST_WORK,
            used_only_when=(SEARCHING,),
        ),
    ] = 1000
    train_work: Annotated[
        float,
        Setting(
            "The most work of a search in training.",
            low=0,
            high=_MOST_WORK,
            used_only_when=(EXPLORING,),
        ),
    ] = 50
    features: Annotated[
        tuple[str, ...],
        Setting(
            "The named features that the policy sees of a move.",
            used_only_when=(NETWORK_RUNS,),
            shapes_policy=True,
        ),
    ] = USUAL_FEATURES
    chooser: Annotated[
        str,
        Setting(
            "What shares a time limit among the local search, HiGHS and repairs of parts. none is "
            "the local search alone.",
            choices=("network", "bandit", "uniform", "none"),
            used_only_when=(NETWORK_RUNS,),
        ),
    ] = "network"
    max_changes: Annotated[
        int | None, Setting("The most whole variables that may differ from the start.", low=0)
    ] = None

    def __post_init__(self) -> None:
        check_settings(self, "task")
        given: object = self.features
        names = tuple(given) if isinstance(given, Sequence) and not isinstance(given, str) else ()
        if not (all(isinstance(x, str) for x in names) and 0 < len(set(names)) == len(names)):
            raise InputError(f"task.features must be a list of different names, not {given!r}")
        object.__setattr__(self, "features", names)
        if self.max_flips is None and self.max_work is None:
            raise InputError("task.max_flips and task.max_work are both null: set one")


def features_of(task: ProgramSettings) -> FeatureSet:
    return FeatureSet.named(task.features, PROGRAM_COUNTERS)


def limits_of(task: ProgramSettings, budget: Budget | None) -> tuple[int | None, int | None]:
    """The most steps and the most work of a search, the latter in the kernel's own unit."""
    if budget is not None:
        return budget.steps, None
    return task.max_flips, None if task.max_work is None else round(task.max_work * 10**6)
