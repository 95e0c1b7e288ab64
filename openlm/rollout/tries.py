"""What the tries of an instance share, and how they differ."""

from typing import cast

import torch

from openlm.core.abilities import Description, NumberedTries
from openlm.core.batch import Batch
from openlm.core.defaults import StateT
from openlm.core.encoding import Encoded, check_pairing, encodes
from openlm.core.errors import InputError
from openlm.core.network import Policy
from openlm.core.problem import InstancesT
from openlm.core.task import Task
from openlm.networks.mlp import frozen


def first_state(task: Task[InstancesT, StateT], batch: Batch) -> StateT:
    noise = batch.noise.fork("task")
    if not isinstance(task, NumberedTries) or batch.tries == 1:
        return task.start(batch.instances, noise)
    numbers = torch.arange(len(noise.keys), device=noise.keys.device) % batch.tries
    return cast(StateT, task.start_try(batch.instances, noise, numbers, batch.tries))


def views_of(task: Task) -> int:
    return task.views if isinstance(task, Description) else 1


def description_for(task: Task, policy: Policy, batch: Batch) -> object:
    """Of each instance once, however many tries it has. None if the policy encodes nothing."""
    if not encodes(policy):
        return None
    check_pairing(task, policy)
    if batch.tries % views_of(task):
        raise InputError(
            f"the {views_of(task)} views of an instance cannot share its {batch.tries} tries: "
            "objective.tries, and the task's attempts, must be multiples of its views"
        )
    return cast(Description, task).describe(batch.first_tries(task).instances)


def ready(policy: Policy, description: object) -> Policy:
    """The policy for many steps on one batch, while its weights stay as they are."""
    return frozen(policy) if description is None else Encoded.of(policy, description)
