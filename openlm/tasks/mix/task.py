"""A mix of search tasks, for one policy across problems."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray

from openlm.core.building import Settings, check_keys
from openlm.core.errors import InputError, check_number
from openlm.core.overrides import REWARD_METHODS, STEP_METHODS, defining_class
from openlm.core.problem import Line
from openlm.core.settings import Setting
from openlm.core.task import TASKS
from openlm.kernels.nogoods.indexed import Values
from openlm.problems.search_settings import Mixture
from openlm.search import Nogoods, SearchTask


@dataclass(frozen=True)
class Part:
    task: SearchTask
    share: float
    scale: float
    density: float | None

    def shape(self, length: int, density: float) -> tuple[int, float]:
        return round(length * self.scale), density if self.density is None else self.density


@dataclass(frozen=True)
class Instance:
    part: str
    inner: object


@dataclass(frozen=True)
class Mix(SearchTask, Mixture):
    """Each instance is of one of `parts`, whose limits are the mix's unless they set their own."""

    tries: int = 2
    max_flips: int | None = None
    train_flips: int | None = None
    parts: Annotated[
        dict[str, Settings],
        Setting(
            "Each part is a search task, by its name or its `task` key, with any of that "
            "task's keys. It has `share` of the instances, and `scale` times data.length "
            "variables."
        ),
    ] = field(default_factory=dict)
    training: bool = False  # set by `for_training`

    name = "mix"
    headline = "mean_unsatisfied"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.parts, dict) or not sum(
            part.share for part in self._parts().values()
        ):
            raise InputError("task.parts must name at least one part with a share above 0")

    def _parts(self) -> dict[str, Part]:
        limits = ("max_flips", "train_flips", "flips_per_variable", "train_flips_per_variable")
        inherited = {key: getattr(self, key) for key in limits}
        return {
            name: _part(name, inherited, given, self.training) for name, given in self.parts.items()
        }

    def for_training(self) -> Self:
        return replace(self, training=True)

    def check_size(self, length: int, density: float, prefix: str) -> None:
        super().check_size(length, density, prefix)
        for name, part in self._parts().items():
            part.task.check_size(*part.shape(length, density), f"for the part {name}, {prefix}")

    def size(self, length: int, density: float) -> int:
        return max(part.task.size(*part.shape(length, density)) for part in self._parts().values())

    def instance(self, rng: np.random.Generator, length: int, density: float) -> Instance:
        parts = self._parts()
        shares = np.array([part.share for part in parts.values()], float)
        name = list(parts)[rng.choice(len(parts), p=shares / shares.sum())]
        return Instance(name, parts[name].task.instance(rng, *parts[name].shape(length, density)))

    def part_for(self, instance: Instance) -> SearchTask:
        return self._parts()[instance.part].task

    def encode(self, instance: Instance) -> Nogoods:
        return self.part_for(instance).encode(instance.inner)

    def violations(self, instance: Instance, assignments: Values) -> NDArray[np.integer]:
        return self.part_for(instance).violations(instance.inner, assignments)

    def line(self, instance: Instance, values: Values, violated: int) -> Line:
        return {
            "part": instance.part,
            **self.part_for(instance).line(instance.inner, values, violated),
        }


def _part(name: str, inherited: Settings, given: object, training: bool) -> Part:
    if not isinstance(given, dict):
        raise InputError(f"task.parts.{name} must be a group of keys, not {given!r}")
    settings = inherited | given
    kind = TASKS.find(str(settings.pop("task", name)))
    if not issubclass(kind, SearchTask) or kind is Mix:
        raise InputError(f"task.parts.{name} must be a task on the search engine")
    share = settings.pop("share", 1)
    scale = settings.pop("scale", 1)
    density = settings.pop("density", None)
    check_number(f"task.parts.{name}.share", share, 0)
    check_number(f"task.parts.{name}.scale", scale, 0)
    for key in settings.keys() & {"tries", *Mix.policy_fields}:
        raise InputError(f"task.parts.{name}.{key} is the same for all parts: set task.{key}")
    check_keys(kind, settings, f"task.parts.{name}")
    task = kind(**settings)
    for method in (*STEP_METHODS, *REWARD_METHODS):
        if defining_class(kind, method) is not defining_class(SearchTask, method):
            raise InputError(
                f"task.parts.{name} has its own {method}, which a mix would skip, since all of its "
                "parts are searched alike"
            )
    return Part(task.for_training() if training else task, share, scale, density)
