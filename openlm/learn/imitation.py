"""`objective=imitation`."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from openlm.core.abilities import Teacher, defines
from openlm.core.batch import Batch, Context
from openlm.core.errors import InputError
from openlm.core.network import Network, takes
from openlm.core.objective import Objective
from openlm.core.task import Task


@dataclass(frozen=True)
class Imitation(Objective):
    """Cross-entropy against the task's teacher (Algorithm 1)."""

    uses_teacher = True

    def check(self, task: Task) -> None:
        if not defines(task, Teacher.demonstrate):
            raise InputError(f"task={task.name} has no teacher: use objective=reinforce")

    def setup(self, task: Task, network: Network) -> None:
        if takes(network, "memory") and task.samples_operators:
            raise InputError(
                "a teacher's examples are single states, which cannot train a network's memory: "
                "use objective=reinforce, ppo or es"
            )

    def __call__(self, context: Context, batch: Batch) -> dict[str, Tensor]:
        task: Any = context.task
        term = task.demonstrate(batch.instances)
        if hasattr(term, "at") and context.progress is not None:  # it changes as training goes on
            term = term.at(context.progress)
        return {"loss": term.loss(context.policy)}
