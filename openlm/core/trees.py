"""States as trees: tensors inside dataclasses, tuples, lists and dicts."""

import copy
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any

from torch import Tensor


def leaves(tree: object) -> list[object]:
    if isinstance(tree, dict):
        return leaves(list(tree.values()))
    if isinstance(tree, list | tuple):
        return [leaf for branch in tree for leaf in leaves(branch)]
    return leaves(vars(tree)) if _is_record(tree) else [tree]


def tensors(tree: object) -> list[Tensor]:
    return [leaf for leaf in leaves(tree) if isinstance(leaf, Tensor)]


def map_tensors(change: Callable[..., object], tree: Any, *others: Any) -> Any:
    """`tree`, with `change` applied to each tensor and its counterparts in `others`."""
    if isinstance(tree, Tensor):
        return change(tree, *others)
    if isinstance(tree, dict):
        return {key: map_tensors(change, tree[key], *(x[key] for x in others)) for key in tree}
    if isinstance(tree, list | tuple):
        branches = [map_tensors(change, *each) for each in zip(tree, *others, strict=True)]
        return getattr(type(tree), "_make", type(tree))(branches)
    if not _is_record(tree):
        return tree
    changed = copy.copy(tree)
    vars(changed).update(map_tensors(change, vars(tree), *map(vars, others)))
    return changed


def _is_record(value: object) -> bool:
    return is_dataclass(value) and not isinstance(value, type) and hasattr(value, "__dict__")
