"""One job: its settings, any objects that stand in for groups of them, and its run."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from openlm.configuration.composer import compose, options
from openlm.configuration.keys import TOP_LEVEL, DeviceKeys, TrainerKeys
from openlm.core import building
from openlm.core.anytime import Anytime
from openlm.core.building import Settings
from openlm.core.errors import InputError, check_choice, is_out_of_memory
from openlm.core.problem import Problem, fields_of
from openlm.core.registry import is_built_in
from openlm.core.settings import check_values, declarations
from openlm.cuda import paths
from openlm.experiment.run import Run
from openlm.runs.folder import flatten

log = logging.getLogger(__name__)

T = TypeVar("T")

DATA_MODULE = "data_modules.InstanceDataModule"  # the built-in one
_PRECISIONS = ("32-true", "32", "bf16-mixed", "bf16")


@dataclass
class Job:
    """`run.config` is a copy of the settings, as they may be stored."""

    run: Run
    settings: Settings
    overridden_keys: Sequence[str] = ()  # the keys and groups that the user set
    given: dict[str, object] = field(default_factory=dict)  # objects, by the key that they replace
    keys_in_files: Collection[str] = ()  # and those that the user's own YAML files set
    # The built-in option of the task, and of each other group that the user picked.
    choices: dict[str, str] = field(default_factory=dict)
    has_budget: bool = False  # whether each instance gets a budget, or else batches are solved
    # Whether fields that are not chosen come from the policy's ckpt, if that is of this very task.
    takes_task_of_policy: bool = False

    @property
    def users_keys(self) -> set[str]:
        return {*self.overridden_keys, *self.keys_in_files}

    def chosen_fields(self, kind: type[Problem]) -> Settings:
        """The task's fields that the user has set: typed, in their own file, or in an object."""
        usual, given = fields_of(kind), self.given.get("task")
        own = {k: x for k, x in self.settings["task"].items() if k != "_target_"}
        stated: Collection[str] = ()
        if isinstance(given, Problem):
            own = {name: getattr(given, name) for name in usual}
            stated = given.open_fields if isinstance(given, Anytime) else ()
        elif (preset := preset_of(kind)) is not None:
            usual |= compose(self.run.command, {"task": preset, "logger": None})["task"]
        return {
            name: value
            for name, value in own.items()
            if f"task.{name}" in self.users_keys
            or name in stated
            or not _same(value, usual.get(name))
        }

    def build(self, base: Callable[..., T], group: str, **extra: object) -> T:
        """The object that was given for the group, or else the one that its settings describe."""
        if group in self.given:
            return self.given[group]  # type: ignore[return-value]
        return building.build(base, self.settings, group, **extra)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Check the settings that all jobs have, and supervise the block as a run."""
        with ExitStack() as outermost, self.run.supervised(self._inputs()):
            self._check_common_settings()
            using = paths.using(self.settings["cuda_paths"], self.settings["compile"])
            used = outermost.enter_context(using)  # the run notes at its end which paths ran
            try:
                yield
            except (MemoryError, RuntimeError) as error:
                if not is_out_of_memory(error):
                    raise
                raise InputError(f"out of memory: {self._advice_on_memory()}") from error
            if used.compile and not used.compiled:
                log.warning("compile changed nothing here: it is for a step loop that is replayed")

    def _inputs(self) -> list[str]:
        """Any setting that is text may name a file. A run does replace the ckpt that it resumes."""
        settings = () if self.run.folder is None else flatten(self.settings).values()
        return [x for x in settings if isinstance(x, str) and not x.endswith(".ckpt")]

    def _check_common_settings(self) -> None:
        settings, trains = self.settings, self.run.command == "train"
        for key in declarations(TOP_LEVEL[self.run.command]).keys() - settings.keys():
            raise InputError(f"the configuration lacks the key {key}: copy it from conf/")
        check_values(TOP_LEVEL[self.run.command], settings, None)
        check_values(TrainerKeys if trains else DeviceKeys, settings["trainer"], "trainer")
        check_choice("trainer.precision", str(settings["trainer"]["precision"]), _PRECISIONS)
        self.run.config["cuda_paths"] = paths.parse_mode(settings["cuda_paths"])

    def _advice_on_memory(self) -> str:
        trains = self.run.command == "train"
        keys = ["data.batch_size", "data.length"] if trains else []
        if self.settings["data"].get("test_path") is None:
            keys.append("data.test_length")
        if "tries" in self.settings["task"]:
            keys.append("task.tries")
        if trains:
            objective = self.settings["objective"]
            keys += [f"objective.{key}" for key in ("tries", "pairs") if key in objective]
        return f"lower {' or '.join(keys)}" if keys else "one instance alone does not fit"


def preset_of(task: Problem | type[Problem] | str) -> str | None:
    """The name of the task's file in conf/task. A user's own task has none."""
    kind = task if isinstance(task, type | str) else type(task)
    if isinstance(kind, str):
        return kind
    if not issubclass(kind, Problem):
        raise InputError(f"the task must be a Task object or a name, not {task!r}")
    return kind.name if is_built_in(kind) and kind.name in options("task") else None


def _same(one: object, other: object) -> bool:
    """A task keeps as a tuple what its settings give as a list."""
    return bool(
        list(one) == list(other)
        if isinstance(one, list | tuple) and isinstance(other, list | tuple)
        else one == other
    )
