"""One job: its settings, any objects that stand in for groups of them, and its run."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from typing import TypeVar

from openlm.configuration.keys import TOP_LEVEL, DeviceKeys, TrainerKeys
from openlm.core import building
from openlm.core.building import Settings
from openlm.core.errors import InputError, check_choice, is_out_of_memory
from openlm.core.settings import check_values
from openlm.cuda import paths
from openlm.experiment.run import Run
from openlm.runs.folder import flatten

log = logging.getLogger(__name__)

T = TypeVar("T")

_PRECISIONS = ("32-true", "32", "bf16-mixed", "bf16")


@dataclass
class Job:
    """`run.config` is a copy of the settings, as they may be stored."""

    run: Run
    settings: Settings
    overridden_keys: Sequence[str] = ()  # the keys and groups that the user set
    given: dict[str, object] = field(default_factory=dict)  # objects, by the key that they replace

    def __post_init__(self) -> None:
        # A user's copy of an earlier release's YAML files lacks the keys that came later.
        self.settings = asdict(TOP_LEVEL[self.run.command]()) | self.settings

    def build(self, base: Callable[..., T], group: str, **extra: object) -> T:
        """The object that was given for the group, or else the one that its settings describe."""
        if group in self.given:
            return self.given[group]  # type: ignore[return-value]
        return building.build(base, self.settings, group, **extra)

    def carry_out(self, work: Callable[["Job"], T]) -> T:
        """Check the settings that all jobs have, and do the work as a supervised run."""
        with ExitStack() as outermost, self.run.supervised(self._inputs()):
            self._check_common_settings()
            using = paths.using(self.settings["cuda_paths"], self.settings["compile"])
            used = outermost.enter_context(using)  # the run notes at its end which paths ran
            try:
                result = work(self)
            except (MemoryError, RuntimeError) as error:
                if not is_out_of_memory(error):
                    raise
                raise InputError(f"out of memory: {self._advice_on_memory()}") from error
            if used.compile and not used.compiled:
                log.warning("compile changed nothing here: it is for a step loop that is replayed")
            return result

    def _inputs(self) -> list[str]:
        """Any setting that is text may name a file. A run does replace the ckpt that it resumes."""
        settings = flatten(self.settings).values()
        return [x for x in settings if isinstance(x, str) and not x.endswith(".ckpt")]

    def _check_common_settings(self) -> None:
        settings, trains = self.settings, self.run.command == "train"
        check_values(TOP_LEVEL[self.run.command], settings, None)
        check_values(TrainerKeys if trains else DeviceKeys, settings["trainer"], "trainer")
        check_choice("trainer.precision", str(settings["trainer"]["precision"]), _PRECISIONS)
        self.run.config["cuda_paths"] = paths.parse_mode(settings["cuda_paths"])
        self.run.config.pop("mlp_depth", None)  # model.depth has what came of it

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
