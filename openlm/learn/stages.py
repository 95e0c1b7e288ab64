"""Refusing a curriculum before its first step, if a later stage could not be trained."""

from collections.abc import Sequence

from openlm.core.batch import Batch, Context
from openlm.core.errors import InputError
from openlm.core.objective import Objective
from openlm.evaluation.sets import InstanceSet
from openlm.learn.reinforce import Reinforce
from openlm.rollout import explore
from openlm.search import SearchTask
from openlm.search.engine import MOST_CHOICES
from openlm.search.problems import options_of

_BATCHES_TRIED = 8  # of each stage, since instances differ


def check_stages(
    context: Context, objective: Objective | None, stages: Sequence[InstanceSet], batch_size: int
) -> None:
    """REINFORCE keeps every choice of a search, and there is a limit to those."""
    if not (isinstance(objective, Reinforce) and isinstance(context.task, SearchTask)):
        return
    task = context.task.for_training()

    def most_choices(batch: Batch) -> int:
        options = options_of(task, batch.instances)
        return int(batch.instances.by_row(options.limits).sum()) * options.most_choices(
            batch.instances.indexed
        )

    for number, stage in enumerate(stages[1:], 2):
        firsts = range(0, _BATCHES_TRIED * batch_size, batch_size)
        batches = (stage.batch(range(first, first + batch_size)) for first in firsts)
        largest = max(batches, key=most_choices).repeat(task, objective.tries)
        if most_choices(largest) > MOST_CHOICES:  # searches that end early may still fit
            try:
                explore(context, largest)
            except InputError as error:
                raise InputError(f"at stage {number} of data.curriculum, {error}") from None
