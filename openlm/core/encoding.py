"""Encode once, decide many times: a network together with what it has made of some instances."""

from dataclasses import dataclass, replace
from operator import itemgetter

import torch
from torch import Tensor

from openlm.core.abilities import Description
from openlm.core.errors import InputError
from openlm.core.network import Memory, Output, Policy, takes
from openlm.core.problem import Problem
from openlm.core.trees import map_tensors, tensors


def encodes(policy: object) -> bool:
    """Whether it is a network, or its class, with an `encode` whose result its `forward` takes."""
    return takes(policy, "encoding") and hasattr(policy, "encode")


def check_pairing(task: Problem, network: Policy) -> None:
    """Refuse a network that would find nothing to encode, or would not see the instance."""
    name = getattr(network, "name", type(network).__name__)
    if encodes(network) and not (isinstance(task, Description) and task.has_description):
        raise InputError(
            f"the network {name} encodes a description of each instance, and task={task.name} "
            "gives none: choose another model, or inherit openlm.tasks.Description"
        )
    if isinstance(task, Description) and task.has_description and not encodes(network):
        raise InputError(
            f"task={task.name} describes its instances for a network to encode, and the network "
            f"{name} does not: it needs a method encode, and an argument encoding in its forward"
        )


@dataclass(frozen=True)
class Encoded:
    """A policy for the rows of one batch, which all use the `encoding` without a copy of it.

    The rows come in equal runs, one for each described instance, unless `owner` says whose each is.
    """

    network: Policy
    encoding: object  # tensors with a row for each described instance
    count: int  # of those rows
    owner: Tensor | None = None  # int64 [rows], in rising order

    @classmethod
    def of(cls, network: Policy, description: object) -> "Encoded":
        count = len(tensors(description)[0])
        return cls(network, network.encode(description), count)  # type: ignore[attr-defined]

    def __call__(
        self,
        features: Tensor,
        available: Tensor | None = None,
        state: object = None,
        memory: Memory = None,
    ) -> Output:
        """All arguments and results have their rows first, as an observation's do."""
        if self.owner is not None:
            return self._in_equal_runs(self.owner, (features, available, state, memory))
        if len(features) % self.count:
            raise InputError(
                f"{len(features)} tries cannot be shared equally among {self.count} descriptions: "
                "the tries of an instance must be a multiple of its views"
            )
        optional = {"available": available, "state": state, "memory": memory}
        wanted = {name: x for name, x in optional.items() if takes(self.network, name)}
        features, wanted = map_tensors(
            lambda rows: rows.unflatten(0, (self.count, -1)), (features, wanted)
        )
        result = self.network(features, encoding=self.encoding, **wanted)
        output: Output = map_tensors(
            lambda runs: runs.flatten(0, 1),
            result if isinstance(result, Output) else Output(result),
        )
        return output

    def _in_equal_runs(self, owner: Tensor, arguments: tuple[object, ...]) -> Output:
        """An instance with fewer rows than the others repeats its last."""
        present, runs, lengths = owner.unique_consecutive(return_inverse=True, return_counts=True)
        firsts, longest = lengths.cumsum(0) - lengths, int(lengths.max())
        places = torch.arange(longest, device=owner.device).minimum(lengths[:, None] - 1)
        padded = map_tensors(itemgetter((firsts[:, None] + places).flatten()), arguments)
        encoding = self.encoding
        if len(present) < self.count:
            encoding = map_tensors(lambda x: x[present] if x.dim() else x, encoding)
        output = replace(self, encoding=encoding, count=len(present), owner=None)(*padded)
        rows = runs * longest + torch.arange(len(owner), device=owner.device) - firsts[runs]
        picked: Output = map_tensors(itemgetter(rows), output)
        return picked
