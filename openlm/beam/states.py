"""What a beam does with states that it knows nothing about: pick rows, and tell them apart."""

from dataclasses import fields, is_dataclass
from typing import TypeVar, cast

import torch
from torch import Tensor
from torch.nn.functional import pad

from openlm.core.batch import Batch
from openlm.core.errors import InputError
from openlm.core.keys import GAMMA
from openlm.core.noise import mix
from openlm.core.observation import Observation
from openlm.core.task import Task
from openlm.core.trees import leaves, map_tensors, tensors

T = TypeVar("T")


def pick(tree: T, rows: Tensor | slice) -> T:
    """Some rows of a state or of a memory. A tensor without dimensions is shared by all rows."""

    def of_tensor(tensor: Tensor) -> Tensor:
        if not tensor.dim():
            return tensor
        return tensor[rows] if isinstance(rows, slice) else tensor.index_select(0, rows)

    return cast(T, map_tensors(of_tensor, tree))


def fingerprints(state: object, owner: Tensor, whole: bool = False) -> Tensor:
    """int64 [rows]: equal where the states are, and the instances that `owner` numbers.

    With `whole`, the fields that have `compare=False` count too.
    """
    own = tensors(state) if whole else _identifying_tensors(state)
    # A row of one element may keep any stride, which could not be viewed as bytes.
    dense = (x.clone(memory_format=torch.contiguous_format) for x in (owner, *own) if x.dim())
    joined = torch.cat([x.view(-1).view(torch.uint8).view(len(owner), -1) for x in dense], 1)
    words = pad(joined, (0, -joined.shape[1] % 8)).view(torch.int64)
    columns = torch.arange(1, words.shape[1] + 1, device=owner.device)
    return mix(words + columns * GAMMA).sum(1)


def has_hidden_fields(state: object) -> bool:
    return len(_identifying_tensors(state)) < len(tensors(state))


def _identifying_tensors(tree: object) -> list[Tensor]:
    """A dataclass's field with `compare=False`, such as the moves so far, is left out."""
    if is_dataclass(tree):
        tree = [getattr(tree, field.name) for field in fields(tree) if field.compare]
    if isinstance(tree, dict):
        tree = list(tree.values())
    if isinstance(tree, list | tuple):
        return [tensor for branch in tree for tensor in _identifying_tensors(branch)]
    return [tree] if isinstance(tree, Tensor) else []


def refusal(task: Task, reason: str) -> InputError:
    return InputError(f"a beam cannot search task={task.name}: {reason}")


def probe(task: Task, batch: Batch) -> tuple[int, int]:
    """The bytes of one row, with its instance, and its number of operators.

    A task whose states cannot be picked by row is refused. Batches of two sizes show that, since
    another side of a tensor may be as long as one batch by chance.
    """
    counts = set()
    for size in (2, 1):
        rows = batch.noise.keys.new_zeros(size)
        instances = task.select(batch.instances, rows)
        state = task.start(instances, batch.noise.select(rows))
        for leaf in leaves(state):
            if isinstance(leaf, Tensor) and leaf.shape[:1] not in ((), (size,)):
                raise refusal(task, "a tensor of its state does not have one row for each instance")
            if not isinstance(leaf, Tensor | int | float | str | None):
                raise refusal(task, f"its state holds a {type(leaf).__name__}, which has no rows")
        counts.add(len(leaves(state)))
    if len(counts) > 1 or not tensors(state):
        raise refusal(task, "its state is not made of tensors with one row for each instance")
    observation = task.observe(instances, state)
    if type(observation).decide is not Observation.decide:
        raise refusal(task, "its observation chooses operators in a way of its own")
    if observation.edges is not None and observation.features.dim() == 2:
        raise refusal(task, "its observation joins rows by edges")
    own = [tensor for tensor in tensors((instances, state)) if tensor.shape[:1] == (1,)]
    features = observation.features
    operators = features.shape[1] if features.dim() == 3 else task.network_shape[1]
    if observation.available is not None:
        operators = observation.available.shape[1]
    return sum(tensor.nbytes for tensor in own), operators
