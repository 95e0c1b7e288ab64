"""The picture in a run's folder."""

from collections.abc import Iterable
from typing import Any

from openlm.core.abilities import Picture, implements
from openlm.files.atomic import replacing
from openlm.runs.folder import RunFolder


def save_picture(
    folder: RunFolder, task: Any, examples: Iterable[tuple[Any, Any]], for_wandb: bool
) -> None:
    """Of the first of `examples`, which are instances and answers, that the task can draw."""
    if not implements(type(task), Picture, "draw") or (
        getattr(task, "draws_for_wandb_only", False) and not for_wandb
    ):
        return
    for instances, answers in examples:
        if (figure := task.draw(instances, answers)) is not None:
            with replacing(folder.picture_file) as file:
                figure.savefig(file, format="png", dpi=100)
            return
