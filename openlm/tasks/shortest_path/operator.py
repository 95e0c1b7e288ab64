"""The network as an operator: iterating it, naming predecessors, and learning from them."""

from dataclasses import dataclass, field, replace
from itertools import count

import torch
from torch import Tensor

from openlm.core.errors import InputError
from openlm.core.network import Edges, Memory, Output, Policy, run, takes
from openlm.core.noise import Noise
from openlm.core.observation import Observation, RandomChoice, Scheduled
from openlm.core.trees import map_tensors, tensors
from openlm.operators import iterate
from openlm.tasks.shortest_path.graphs import Graphs

NONE, UNSETTLED = -1, -2  # in place of a predecessor
_FIRST_SCALE = 3.0
_BARRED = -1e29  # a logit below this marks an arc that cannot be chosen


@dataclass(frozen=True)
class GraphObservation(Observation, RandomChoice):
    """The whole batch. A node's feature is 1 for a source, and an arc's is its weight."""

    graphs: Graphs = field(kw_only=True)
    iterations: int | None = None  # None: until nothing changes

    @classmethod
    def of(cls, graphs: Graphs, iterations: int | None) -> "GraphObservation":
        """Weights are divided by their graph's mean, so their scale does not matter."""
        own = graphs.owner[graphs.tails]
        peaks = graphs.weights.new_zeros(len(graphs)).scatter_reduce(0, own, graphs.weights, "amax")
        weights = graphs.weights / peaks.where(peaks > 0, 1)[own]  # so that no sum overflows
        means = graphs.per_graph(own, weights) / graphs.per_graph(
            own, torch.ones_like(weights)
        ).clamp(min=1)
        scaled = (weights / means.where(means > 0, 1)[own]).float()
        edges = Edges(graphs.tails, graphs.heads, scaled[:, None])
        return cls(graphs.is_source.float()[:, None], None, edges, iterations, graphs=graphs)

    def once(self, policy: Policy, memory: Memory) -> Output:
        """One application. The logits are [arcs]."""
        if not (takes(policy, "edges") and takes(policy, "memory")):
            raise InputError(
                "this task needs a network with edges and a memory, such as model=message_passing"
            )
        logits, memory, _ = run(policy, self.features, self.edges, memory)
        return Output(
            logits.view(-1).masked_fill(self.graphs.tails == self.graphs.heads, 10 * _BARRED),
            memory,
        )

    def after(self, policy: Policy, iterations: int) -> Output:
        output = self.once(policy, None)
        for _ in range(iterations - 1):
            output = self.once(policy, output.memory)
        return output

    def decide(
        self, policy: Policy, memory: Memory, uniform: Tensor | None
    ) -> tuple[Tensor, Memory]:
        """int64 [nodes]: each node's predecessor."""
        graphs = self.graphs
        if self.iterations is not None:
            return _predecessors(
                graphs, self.after(policy, self.iterations).logits, torch.zeros_like(graphs.owner)
            ), None
        memory, changed_at = self._settle(policy)
        logits, again, _ = self.once(policy, memory)
        unsettled = graphs.per_graph(graphs.owner, _differs(memory, again).long()) > 0
        return _predecessors(graphs, logits, changed_at).masked_fill(
            unsettled[graphs.owner], UNSETTLED
        ), None

    def choose_at_random(self, noise: Noise) -> Tensor:
        """int64 [nodes]: the tail of one of each node's incoming arcs."""
        graphs = self.graphs
        owner = graphs.owner[graphs.tails]
        # An arc's number within its own graph, so that the batch has no say in the draw.
        place = torch.arange(len(owner), device=owner.device) - torch.searchsorted(owner, owner)
        logits = noise.select(owner).uniform_at(place)
        logits = logits.masked_fill(graphs.tails == graphs.heads, 10 * _BARRED)
        return _predecessors(graphs, logits, torch.zeros_like(graphs.owner))

    def _settle(self, policy: Policy) -> tuple[Memory, Tensor]:
        """The fixed point, and the step at which each node last changed.

        A shortest path has fewer arcs than its graph has nodes, so a graph that still changes after
        that many steps is left as it is.
        """
        first = self.once(policy, None).memory
        steps = count(1)
        limits = self.graphs.sizes[self.graphs.owner]
        changed_at = torch.zeros_like(self.graphs.owner)

        def unpack(state: tuple[Tensor, ...]) -> Memory:
            parts = iter(state)
            return map_tensors(lambda _: next(parts)[0], first)

        def operator(state: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            old = unpack(state)
            step = next(steps)
            new = self.once(policy, old).memory
            changes = _differs(old, new) & (step <= limits)
            changed_at.masked_fill_(changes, step)
            pairs = zip(tensors(new), tensors(old), strict=True)
            return tuple(
                torch.where(changes.view(-1, *[1] * (a.dim() - 1)), a, b)[None] for a, b in pairs
            )

        start = tuple(part[None] for part in tensors(first))
        return unpack(
            iterate(operator, start, max_steps=int(limits.max()), warn=False).state
        ), changed_at


def _differs(old: Memory, new: Memory) -> Tensor:
    pairs = zip(tensors(old), tensors(new), strict=True)
    return torch.stack([(a != b).view(len(a), -1).any(1) for a, b in pairs]).any(0)


def _highest(graphs: Graphs, values: Tensor, lowest: float) -> Tensor:
    """[nodes]: the highest of `values` over each node's incoming arcs."""
    return values.new_full((graphs.nodes,), lowest).scatter_reduce(0, graphs.heads, values, "amax")


def _predecessors(graphs: Graphs, logits: Tensor, changed_at: Tensor) -> Tensor:
    """A tie goes to the tail that settled first, so that arcs of weight zero form no cycle."""
    best = (logits == _highest(graphs, logits, _BARRED)[graphs.heads]) & (logits > _BARRED)
    never = -(2**62)
    earliest = _highest(
        graphs, torch.where(best, -(changed_at[graphs.tails] << 32 | graphs.tails), never), never
    )
    return torch.where((earliest == never) | graphs.is_source, NONE, -earliest & 0xFFFFFFFF)


@dataclass(frozen=True)
class RightArcs(Scheduled):
    """The loss is minus the log of the total probability of the arcs on a shortest path."""

    observation: GraphObservation
    right: Tensor  # bool [arcs]
    iterations: int
    sharpening: float
    scale: Tensor | float = _FIRST_SCALE  # of the logits

    def at(self, progress: Tensor) -> "RightArcs":
        """As the scale rises, only the near ties are left to learn from. Long paths need those."""
        return replace(self, scale=_FIRST_SCALE * self.sharpening**progress)

    def loss(self, policy: Policy) -> Tensor:
        graphs = self.observation.graphs
        logits = self.observation.after(policy, self.iterations).logits
        offered = logits > _BARRED
        logits = logits.masked_fill(~offered, 0) * self.scale
        right = self.right & offered
        counts = _highest(graphs, right.float(), 0)  # the nodes that a right arc has reached

        def log_total(arcs: Tensor) -> Tensor:
            own = logits.masked_fill(~arcs, _BARRED)
            top = _highest(graphs, own.detach(), _BARRED) * counts
            terms = (own - top[graphs.heads]).clamp(max=0).exp()
            return top + (1 - counts).index_add(0, graphs.heads, terms * counts[graphs.heads]).log()

        return (log_total(offered) - log_total(right)).sum() / counts.sum().clamp(min=1)
