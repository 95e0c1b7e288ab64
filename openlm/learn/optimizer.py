"""The `optimizer` settings, and what the optimiser is given to train."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor, nn

from openlm.core.errors import InputError
from openlm.core.settings import Setting, check_settings
from openlm.core.usage import TRAINING

_WARM_UP = 0.2  # the share of a cycle in which the rate rises
_QUICK_WARM_UP = 0.02  # the same for a linear schedule, whose rate falls in the second half
_DECAY = 1e-3  # the share of the rate at which an exponential schedule ends


@dataclass(frozen=True)
class OptimizerSettings:
    """AdamW's settings."""

    lr: Annotated[
        float, Setting("AdamW's learning rate.", low=0, high=1e38, used_only_when=(TRAINING,))
    ] = 1e-3
    weight_decay: Annotated[
        float, Setting("AdamW's weight decay.", low=0, used_only_when=(TRAINING,))
    ] = 0.01
    schedule: Annotated[
        str,
        Setting(
            "one_cycle peaks at lr, linear soon rises to it and then falls to 0, and exponential "
            "falls to a thousandth of it. With trainer.max_steps=-1 it follows trainer.max_time.",
            choices=("constant", "one_cycle", "linear", "exponential"),
            used_only_when=(TRAINING,),
        ),
    ] = "constant"

    def __post_init__(self) -> None:
        check_settings(self, "optimizer")

    def lr_factor(self, done: float) -> float:
        """The share of `lr` that is used when this share of the training is `done`."""
        if self.schedule == "constant":
            return 1.0
        if self.schedule == "exponential":
            return float(_DECAY**done)
        if self.schedule == "linear":
            return min(done / _QUICK_WARM_UP, 1.0, 2 * (1 - done))
        if done < _WARM_UP:
            return done / _WARM_UP
        return (1 + math.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))) / 2

    def build(self, parameters: Iterable[Tensor]) -> torch.optim.AdamW:
        trained = [weight for weight in parameters if weight.requires_grad]
        fused = all(weight.is_floating_point() and not weight.is_meta for weight in trained)
        return torch.optim.AdamW(
            trained, lr=self.lr, weight_decay=self.weight_decay, fused=fused or None
        )


def clear_gradients(optimizer: torch.optim.Optimizer) -> None:
    """As `optimizer.zero_grad()`, without its wrappers for the profiler and the compiler."""
    for group in optimizer.param_groups:
        for weight in group["params"]:
            weight.grad = None


def parts_of(objective: object) -> nn.Module:
    """The modules and parameters among the attributes of an objective that is no module itself."""
    holder = nn.Module()
    for name, value in () if isinstance(objective, nn.Module) else _trainable("", vars(objective)):
        setattr(holder, name, value)
    return holder


def _trainable(name: str, value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, nn.Module | nn.Parameter):
        yield name.lstrip("_").replace(".", "_") + "_", value  # so that it is no method's name
    elif isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _trainable(f"{name}_{key}", item)


def refuse_unregistered_parameters(loss: Tensor, known: Iterable[Tensor]) -> None:
    """Refuse a loss that depends on a parameter which would never be trained."""
    known_ids = set(map(id, known))
    visited = set()
    todo = [loss.grad_fn]
    while todo:
        node = todo.pop()
        if node is None or node in visited:
            continue
        visited.add(node)
        todo += [following for following, _ in node.next_functions]
        leaf = getattr(node, "variable", None)
        if isinstance(leaf, nn.Parameter) and id(leaf) not in known_ids:
            raise InputError(
                f"the loss depends on a parameter of shape {tuple(leaf.shape)} that would never be "
                "trained: make it an attribute of the objective, in __init__ or setup"
            )
