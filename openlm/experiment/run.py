"""One run: it owns its folder while it lasts, and the folder says how it ended."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING

from openlm.core.atomic import write_text
from openlm.core.building import Settings
from openlm.core.errors import InputError, explain
from openlm.core.stop import Stopped
from openlm.cuda import paths
from openlm.runs.folder import RunFolder
from openlm.runs.outputs import Inputs
from openlm.runs.tracking import Tracking
from openlm.runs.wandb_runs import wandb_run

if TYPE_CHECKING:
    import wandb

    from openlm.core.solver import Solver
    from openlm.core.task import Task
    from openlm.evaluation.sets import InstanceSet

log = logging.getLogger(__name__)


@dataclass
class Run:
    """The work calls `begin` once it may write to the folder."""

    command: str  # "train" or "evaluate"
    folder: RunFolder | None  # None: a call from Python that keeps nothing
    config: Settings  # stored in the folder and sent to W&B, but never read here
    tracking: Tracking = field(default_factory=lambda: Tracking("csv"))
    first_rank: bool = True  # under DDP, only the first rank writes
    sweep: str | None = None  # the name of the sweep that it is part of
    begun: bool = False

    def begin(self, task: "Task", solver: "Solver", **facts: object) -> None:
        """Record the configuration, the task, the solver and the `facts` in run.json."""
        if self.folder is None:
            return
        if self.first_rank:
            from openlm.evaluation.driver import scales  # a run without a folder needs no torch

            declared = {name: asdict(scale) for name, scale in scales(task).items()}
            facts |= {"task": task.name, "headline": task.headline, "scales": declared}
            facts |= {"solver": solver.label, "makes_rollouts": solver.makes_rollouts}
            self.folder.begin(self.command, self.config, group=self.sweep, **facts)
            self.begun = True
        log.info("Run folder: %s", self.folder.path)

    def holds_results(self) -> bool:
        return self.folder is not None and (
            self.folder.ckpt.exists() or self.folder.metrics_file.exists()
        )

    def may_send_picture_of(self, *sets: "InstanceSet") -> bool:
        return self.tracking.send_own_pictures or all(x.is_generated for x in sets)

    def in_wandb(self) -> AbstractContextManager["wandb.Run | None"]:
        """The W&B run, if this one is tracked there."""
        if self.folder is None or not self.first_rank:
            return nullcontext()
        return wandb_run(self.tracking, self.folder, self.config, self.sweep)

    @contextmanager
    def supervised(self, inputs: Inputs) -> Iterator[None]:
        """Note how the block ends. A run that was refused leaves earlier results untouched."""
        with ExitStack() as stack:
            if self.first_rank and self.folder is not None:
                self.folder.check_outputs(self.command, inputs)
                stack.enter_context(self.folder.owned())
            try:
                yield
            except Stopped:
                self._note_end("stopped")
                raise
            except (Exception, SystemExit) as error:
                with suppress(OSError, InputError):  # a full disk must not hide the first error
                    self._note_failure(error)
                raise
            self._note_end("finished")

    def _note_end(self, status: str) -> None:
        if self.begun and self.folder is not None:
            self.folder.update(paths=sorted(paths.current().ran), status=status)

    def _note_failure(self, error: BaseException) -> None:
        if self.folder is None or not self.first_rank or (not self.begun and self.holds_results()):
            return
        if not self.begun:
            self.folder.begin(self.command, self.config, group=self.sweep)
            self.begun = True
        details = "" if isinstance(error, InputError) else traceback.format_exc()
        write_text(self.folder.error_file, f"{explain(error)}\n{details}")
        self._note_end("failed")
