"""Drawing an answer into a file."""

from collections.abc import Iterable
from pathlib import Path

from openlm.core.abilities import Picture
from openlm.core.atomic import replacing
from openlm.core.problem import Problem
from openlm.runs.folder import RunFolder

FORMATS = ("png", "pdf", "svg", "jpg", "jpeg")


def format_of(path: Path) -> str:
    return path.suffix[1:].lower() or "png"


def save_picture(path: Path, task: Problem, instances: object, answers: object) -> bool:
    """Draw the first answer. False if the task has no picture, or the instance is too large."""
    figure = task.draw(instances, answers) if isinstance(task, Picture) else None
    if figure is not None:
        with replacing(path) as file:
            figure.savefig(file, format=format_of(path), dpi=100)
    return figure is not None


def save_run_picture(
    folder: RunFolder, task: Problem, examples: Iterable[tuple[object, object]], for_wandb: bool
) -> None:
    """Of the first of `examples`, which are instances and answers, that the task can draw."""
    if not isinstance(task, Picture) or (task.draws_for_wandb_only and not for_wandb):
        return
    for instances, answers in examples:
        if save_picture(folder.picture_file, task, instances, answers):
            return
