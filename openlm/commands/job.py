"""Running one job, so that it owns its folder, and the folder says how it ended."""

import logging
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from openlm.commands.recipe import Settings
from openlm.configuration.keys import TOP_LEVEL, DeviceKeys, TrainerKeys
from openlm.core import building
from openlm.core.errors import InputError, check_choice, explain, is_out_of_memory
from openlm.core.settings import check_values
from openlm.core.stop import Stopped
from openlm.core.task import Task
from openlm.cuda import paths
from openlm.evaluation.driver import scales
from openlm.files.atomic import write_text
from openlm.runs.folder import RunFolder

log = logging.getLogger(__name__)

_PRECISIONS = ("32-true", "32", "bf16-mixed", "bf16")


@dataclass
class Job:
    """What a command's `run` is given. It calls `begin` once it may write to the folder."""

    command: str
    folder: RunFolder | None  # None: a call from Python that keeps nothing
    settings: Settings
    recorded: Settings  # the settings as they may be stored
    overridden_keys: Sequence[str] = ()  # the keys and groups that the user set
    given: dict[str, Any] = field(default_factory=dict)  # objects, in place of groups
    first_rank: bool = True
    group: str | None = None  # the sweep's name
    begun: bool = False

    def __post_init__(self) -> None:
        # A user's copy of an earlier release's YAML files lacks the keys that came later.
        self.settings = asdict(TOP_LEVEL[self.command]()) | self.settings

    def build(self, base: Any, group: str, **extra: Any) -> Any:
        return (
            self.given[group]
            if group in self.given
            else building.build(base, self.settings, group, **extra)
        )

    def begin(self, task: Task, **facts: Any) -> None:
        if self.folder is None:
            return
        if self.first_rank:
            declared = {name: asdict(scale) for name, scale in scales(task).items()}
            facts |= {"task": task.name, "headline": task.headline, "scales": declared}
            self.folder.begin(self.command, self.recorded, group=self.group, **facts)
            self.begun = True
        log.info("Run folder: %s", self.folder.path)

    def holds_results(self) -> bool:
        return self.folder is not None and (
            self.folder.ckpt.exists() or self.folder.metrics_file.exists()
        )

    def note(self, **facts: Any) -> None:
        if self.begun and self.folder is not None:
            self.folder.update(paths=sorted(paths.current().ran), **facts)


def supervise(job: Job, run: Callable[[Job], Any]) -> Any:
    """Call `run`, and note its end. A job that was refused leaves earlier results untouched."""
    with ExitStack() as stack:
        if job.first_rank and job.folder is not None:
            stack.enter_context(job.folder.owned())
        try:
            _check_common(job)
            used = stack.enter_context(
                paths.using(job.settings["cuda_paths"], job.settings["compile"])
            )
            result = _within_memory(job, run)
        except Stopped:
            job.note(status="stopped")
            raise
        except (Exception, SystemExit) as error:
            with suppress(OSError, InputError):  # a full disk must not hide the first error
                _note_failure(job, error)
            raise
        if used.compile and not used.compiled:
            log.warning("compile changed nothing here: it is for a step loop that is replayed")
        job.note(status="finished")
        return result


def _check_common(job: Job) -> None:
    settings = job.settings
    check_values(TOP_LEVEL[job.command], settings, None)
    check_values(
        TrainerKeys if job.command == "train" else DeviceKeys, settings["trainer"], "trainer"
    )
    check_choice("trainer.precision", str(settings["trainer"]["precision"]), _PRECISIONS)
    job.recorded["cuda_paths"] = paths.parse_mode(settings["cuda_paths"])
    job.recorded.pop("mlp_depth", None)  # model.depth has what came of it


def _within_memory(job: Job, run: Callable[[Job], Any]) -> Any:
    try:
        return run(job)
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        keys = ["data.test_length"] * (job.settings["data"].get("test_path") is None)
        keys += ["task.tries"] * ("tries" in job.settings["task"])
        if job.command == "train":
            keys = ["data.batch_size", "data.length", *keys]
            keys += [
                f"objective.{key}" for key in ("tries", "pairs") if key in job.settings["objective"]
            ]
        advice = f"lower {' or '.join(keys)}" if keys else "one instance alone does not fit"
        raise InputError(f"out of memory: {advice}") from error


def _note_failure(job: Job, error: BaseException) -> None:
    if job.folder is None or not job.first_rank or (not job.begun and job.holds_results()):
        return
    if not job.begun:
        job.folder.begin(job.command, job.recorded, group=job.group)
        job.begun = True
    details = "" if isinstance(error, InputError) else traceback.format_exc()
    write_text(job.folder.error_file, f"{explain(error)}\n{details}")
    job.note(status="failed")
