"""The settings of a search task, and the limits that follow from them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from openlm.core.budget import MAX_FLIPS
from openlm.core.errors import InputError
from openlm.core.settings import Setting, check_settings
from openlm.core.usage import EXPLORING, NETWORK_RUNS, SEARCHING, is_null
from openlm.kernels.named_features import FeatureSet
from openlm.kernels.nogoods.indexed import IndexedProblems, SearchOptions
from openlm.kernels.nogoods.real_columns import NUM_BASE_FEATURES, NUM_FEATURES

_IF_REFUTED = 100  # steps for each variable: no solution exists, but a good assignment is wanted


@dataclass(frozen=True)
class SearchSettings:
    """The fields of every `SearchTask`."""

    tries: Annotated[
        int,
        Setting(
            "The searches of each test instance.", low=1, high=100_000, used_only_when=(SEARCHING,)
        ),
    ] = 25
    max_flips: Annotated[
        int | None,
        Setting(
            "The most steps of a try. A stay counts as a step.",
            low=0,
            high=MAX_FLIPS,
            used_only_when=(SEARCHING,),
        ),
    ] = 100_000
    train_flips: Annotated[
        int | None,
        Setting(
            "The most steps of a search in training.",
            low=1,
            high=MAX_FLIPS,
            used_only_when=(EXPLORING,),
        ),
    ] = 400
    flips_per_variable: Annotated[
        int,
        Setting(
            "The most steps of a try, for each variable.",
            low=0,
            high=MAX_FLIPS,
            used_only_when=(SEARCHING, is_null("task.max_flips")),
        ),
    ] = 200
    train_flips_per_variable: Annotated[
        int,
        Setting(
            "The most steps of a search in training, for each variable.",
            low=1,
            high=MAX_FLIPS,
            used_only_when=(EXPLORING, is_null("task.train_flips")),
        ),
    ] = 50
    features: Annotated[
        int | tuple[str, ...],
        Setting(
            "What the policy sees of a move: a list of named features, or 12 or 24 real numbers.",
            used_only_when=(NETWORK_RUNS,),
            shapes_policy=True,
        ),
    ] = NUM_FEATURES
    stay: Annotated[
        bool,
        Setting(
            "Whether making no move is a choice.",
            used_only_when=(NETWORK_RUNS,),
            shapes_policy=True,
        ),
    ] = True
    picks: Annotated[
        int,
        Setting(
            "The violated nogoods whose moves a step chooses among.",
            low=1,
            high=64,
            used_only_when=(NETWORK_RUNS,),
            shapes_policy=True,
        ),
    ] = 1

    sees_progress: ClassVar[bool] = False  # whether the policy sees how much of its limit has gone

    def __post_init__(self) -> None:
        check_settings(self, "task")
        given: object = self.features
        if isinstance(given, Sequence) and not isinstance(given, str):
            given = tuple(given)
            object.__setattr__(self, "features", given)
            is_valid = all(isinstance(x, str) for x in given) and 0 < len(set(given)) == len(given)
        else:
            is_valid = isinstance(given, int) and given in (NUM_BASE_FEATURES, NUM_FEATURES)
        if not is_valid:
            raise InputError(
                f"task.features must be {NUM_BASE_FEATURES} or {NUM_FEATURES}, or a list of "
                f"different names such as [breaks,makes,age], not {given!r}"
            )


def features_of(task: SearchSettings) -> int | FeatureSet:
    """Names are looked up only when they are needed, since a later import may define them."""
    return task.features if isinstance(task.features, int) else FeatureSet.named(task.features)


class Mixture(ABC):
    """A search task whose instances belong to other tasks, and have those tasks' limits."""

    @abstractmethod
    def part_for(self, instance: Any) -> SearchSettings: ...


class PartlyEncoded(ABC):
    """A search task whose nogoods do not hold every instance whole, such as a weighted one."""

    @abstractmethod
    def check_encoded(self, instance: Any) -> None:
        """Raise an `InputError` if a search of the nogoods would ignore some of the instance."""


def _settings_for(task: SearchSettings, instance: object) -> SearchSettings:
    return task.part_for(instance) if isinstance(task, Mixture) else task


def step_limits(
    task: SearchSettings, instances: Sequence[object], indexed: IndexedProblems
) -> list[int]:
    """The steps that the settings allow a search of each instance."""
    limits = []
    for instance, index in zip(instances, indexed.indexes, strict=True):
        own = _settings_for(task, instance)
        by_size = min(MAX_FLIPS, own.flips_per_variable * index.variables)
        limits.append(by_size if own.max_flips is None else own.max_flips)
    return limits


def search_options(
    task: SearchSettings, instances: Sequence[object], indexed: IndexedProblems
) -> SearchOptions:
    """How the kernel is to search these instances."""
    limits, progress_steps = [], []
    allowed = step_limits(task, instances, indexed)
    for instance, index, limit in zip(instances, indexed.indexes, allowed, strict=True):
        if isinstance(task, PartlyEncoded):
            task.check_encoded(instance)
        limits.append(min(limit, _IF_REFUTED * len(index.original_ids)) if index.refuted else limit)
        progress_steps.append(limits[-1] * _settings_for(task, instance).sees_progress)
    return SearchOptions(limits, progress_steps, features_of(task), task.stay, task.picks)
