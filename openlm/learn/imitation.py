"""`objective=imitation`."""

from dataclasses import dataclass

from torch import Tensor

from openlm.core.abilities import Teacher
from openlm.core.batch import Batch, Context
from openlm.core.encoding import encodes
from openlm.core.errors import InputError
from openlm.core.network import Network, takes
from openlm.core.objective import Objective
from openlm.core.observation import Scheduled, figures_of
from openlm.core.task import Task


@dataclass(frozen=True)
class Imitation(Objective):
    """Cross-entropy against the task's teacher (Algorithm 1)."""

    uses_teacher = True

    def check(self, task: Task) -> None:
        _teacher_of(task)

    def setup(self, task: Task, network: Network) -> None:
        if takes(network, "memory") and task.samples_operators and not encodes(network):
            raise InputError(
                "a teacher's examples are single states, which cannot train a network's memory: "
                "use objective=reinforce, ppo or es"
            )

    def __call__(self, context: Context, batch: Batch) -> dict[str, Tensor]:
        term = _teacher_of(context.task).demonstrate(batch.instances)
        if isinstance(term, Scheduled) and context.progress is not None:
            term = term.at(context.progress)
        return figures_of(term, context.policy)


def _teacher_of(task: Task) -> Teacher:
    if not isinstance(task, Teacher):
        raise InputError(
            f"task={task.name} has no teacher: use objective=reinforce, or inherit "
            "openlm.tasks.Teacher and define demonstrate"
        )
    return task
