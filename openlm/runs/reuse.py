"""Using a trained policy again: on a task with other settings, or as the start of a new run."""

from collections.abc import Collection

from torch.nn.functional import pad

from openlm.core.building import class_path
from openlm.core.errors import InputError
from openlm.core.network import Network
from openlm.core.problem import with_fields
from openlm.core.task import Task
from openlm.cuda import paths


def check_related(task: Task, trained: Task) -> None:
    if task.policy_family is not None and task.policy_family == trained.policy_family:
        if task.name != trained.name:
            paths.say_once(f"The policy was trained on task={trained.name}")
    elif task.name == trained.name and task.policy_family != trained.policy_family:
        kinds = " and not for ".join(class_path(type(one)) for one in (trained, task))
        raise InputError(f"the ckpt is a policy for {kinds}, though both are called {task.name}")
    elif task.name != trained.name:
        raise InputError(f"the ckpt is a policy for task={trained.name}, not task={task.name}")


def as_trained(task: Task, trained: Task, chosen: Collection[str] = ()) -> Task:
    """The task with what the policy sees taken from its ckpt. A `chosen` field must agree."""
    check_related(task, trained)
    if not task.policy_fields:
        return task
    fixed = {field: getattr(trained, field) for field in task.policy_fields}
    for field, value in fixed.items():
        wanted = getattr(task, field)
        if wanted != value and field in chosen:
            raise InputError(f"the policy was trained with task.{field}={value}, not {wanted}")
    task = with_fields(task, **fixed)
    task.check_policy_from(trained)
    return task


def for_fine_tuning(task: Task, trained: Task, chosen: Collection[str] = ()) -> Task:
    """As `as_trained`. Within a family a task that sees more keeps that, if its features nest.

    Features that are counted, as 12 and 24 are, nest. Those that are listed by name do not.
    """
    check_related(task, trained)
    is_listed = any(isinstance(getattr(one, "features", 0), tuple) for one in (task, trained))
    sees_more = task.network_shape[0] > trained.network_shape[0]
    if task.policy_family is not None and sees_more and not is_listed:
        return task
    return as_trained(task, trained, chosen)


def copy_weights(source: Network, target: Network, added_features: int = 0) -> None:
    """Added features start with weights of zero, so the target first does what the source did."""
    if (type(source), source.settings) != (type(target), target.settings):
        had, has = (f"{one.name} {one.settings}" for one in (source, target))
        raise InputError(
            f"init_from holds the network {had}, not {has}: leave model out to take it"
        )
    weights = source.state_dict()
    for key, wanted in target.state_dict().items():
        shape = weights[key].shape
        if (
            added_features
            and len(shape) == 2
            and wanted.shape == (shape[0], shape[1] + added_features)
        ):
            weights[key] = pad(weights[key], (0, added_features))
    try:
        target.load_state_dict(weights)
    except RuntimeError as error:
        raise InputError(f"init_from does not fit this task's features: {error}") from error
