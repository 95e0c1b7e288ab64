"""Running one Hydra job, so that its folder says how it ended."""

import logging
import re
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from openlm.commands.config import Settings
from openlm.core.errors import InputError, explain
from openlm.core.stop import Stopped
from openlm.files.atomic import write_text
from openlm.runs.folder import RunFolder

log = logging.getLogger(__name__)


@dataclass
class Job:
    """What a command's `run` is given. It calls `begin` once it may write to the folder."""

    command: str
    folder: RunFolder
    settings: Settings
    recorded: Settings  # the settings as they may be stored
    first_rank: bool
    group: str | None = None  # the sweep's name
    relay: Path | None = None  # the file by which a sweep tells its jobs to stop
    begun: bool = False

    def begin(self, **facts: Any) -> None:
        if self.first_rank:
            self.folder.begin(self.command, self.recorded, group=self.group, **facts)
            self.begun = True
        log.info("Run folder: %s", self.folder.path)

    def holds_results(self) -> bool:
        return self.folder.ckpt.exists() or self.folder.metrics_file.exists()


def supervise(job: Job, run: Callable[[Job], float | None]) -> float | None:
    """Call `run`, and note its end. A job that was refused leaves earlier results untouched."""
    try:
        score = _within_memory(job, run)
    except Stopped:
        if job.begun:
            job.folder.update(status="stopped")
        raise
    except (Exception, SystemExit) as error:
        with suppress(OSError, InputError):  # a full disk must not hide the first error
            _note_failure(job, error)
        raise
    if job.begun:
        job.folder.update(status="finished")
    return score


def _within_memory(job: Job, run: Callable[[Job], float | None]) -> float | None:
    try:
        return run(job)
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError) or re.search("allocate memory|out of memory", str(error)):
            raise InputError("out of memory: lower data.batch_size or the length") from error
        raise


def _note_failure(job: Job, error: BaseException) -> None:
    if not job.first_rank or (not job.begun and job.holds_results()):
        return
    if not job.begun:
        job.folder.begin(job.command, job.recorded, group=job.group)
    details = "" if isinstance(error, InputError) else traceback.format_exc()
    write_text(job.folder.error_file, f"{explain(error)}\n{details}")
    job.folder.update(status="failed")
