"""Which file a policy is in: a bundled one, or one of the newest run."""

import logging
from pathlib import Path

from openlm.core.errors import InputError
from openlm.core.problem import Problem, Record
from openlm.cuda import paths
from openlm.problems.built_in import BUILT_IN, SPECIALISTS
from openlm.runs import folder

log = logging.getLogger(__name__)

BUNDLED = Path(__file__).parents[1] / "bundled"


def bundled_for(task: Problem, record: Record) -> Path:
    name = task.bundled_ckpt_for(record)
    if name in SPECIALISTS:
        paths.say_once(f"Using the bundled policy for {SPECIALISTS[name]}")
    return locate("bundled", name)


def locate(choice: str | Path, task: Problem | str) -> Path:
    """The file that a path, "bundled", "latest" or "best" stands for, for a task or its name."""
    task_name = task if isinstance(task, str) else task.name
    if choice in ("latest", "best"):
        run = _newest_run(task_name)
        if choice == "best" and not run.best_ckpt.exists():
            raise InputError(f"the newest run, {run.path}, has no {folder.BEST_CKPT}: use latest")
        return run.ckpt if choice == "latest" else run.best_ckpt
    if choice != "bundled":
        return Path(choice).expanduser()
    name = task if isinstance(task, str) else task.bundled_ckpt_name
    name = (BUILT_IN[name].ckpt if name in BUILT_IN else None) or name
    if not (path := BUNDLED / f"{name}.ckpt").is_file():
        raise InputError(f"no policy is bundled for task={task_name}: train one")
    return path


def _newest_run(task_name: str) -> folder.RunFolder:
    runs = []
    for run in folder.find_runs(folder.OUTPUTS):
        try:
            if run.ckpt.is_file() and run.record().get("task") == task_name:
                runs.append(run)
        except InputError as error:
            log.warning("Passing over a run: %s", error)
    if not runs:
        raise InputError(
            f"found no trained run of task={task_name} under {folder.OUTPUTS.resolve()}: train "
            "one, or name a ckpt file or bundled in place of latest (to evaluate, as ckpt_path)"
        )
    newest = max(runs, key=lambda run: run.ckpt.stat().st_mtime_ns)
    if not newest.finished:
        log.warning("The newest run, %s, has not finished", newest.path)
    return newest
