"""Graph algorithms as operators. A state is [rows, nodes], and memory follows the edges."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from openlm.core.errors import InputError, check_int
from openlm.operators.engine import iterate


class NegativeCycleError(InputError):
    """No shortest paths exist in `rows`. `distances` has the other rows' results."""

    def __init__(self, rows: list[int], distances: Tensor) -> None:
        super().__init__(
            f"a cycle of negative weight is reachable in {len(rows)} rows: {rows[:10]}"
        )
        self.rows, self.distances = rows, distances


@dataclass(frozen=True)
class Graph:
    """A directed graph on `nodes` nodes, with edges from `tails` to `heads` and their `weights`.

    The tensors are [edges] for one graph that all rows share, or [rows, edges] for one each. Pad a
    row that has fewer edges with self-loops of weight 0, which change nothing.
    """

    nodes: int
    tails: Tensor  # int64
    heads: Tensor  # int64
    weights: Tensor | None = None  # 1 each if None

    def __post_init__(self) -> None:
        check_int("nodes", self.nodes, 1)
        given = [x for x in (self.tails, self.heads, self.weights) if x is not None]
        if not all(isinstance(x, Tensor) for x in given):
            raise InputError("tails, heads and weights must be tensors: use torch.tensor")
        if self.tails.dim() not in (1, 2) or any(x.shape != self.tails.shape for x in given):
            raise InputError("tails, heads and weights must all be [edges], or all [rows, edges]")
        self.check_nodes("tails", self.tails)
        self.check_nodes("heads", self.heads)
        if self.weights is not None and not (self.weights > -math.inf).all():
            raise InputError("a weight is NaN or minus infinity")

    def check_nodes(self, name: str, nodes: Tensor) -> None:
        """Refuse `nodes` that are not in the graph. The error calls them `name`."""
        if nodes.numel() and (
            nodes.dtype != torch.int64 or nodes.min() < 0 or nodes.max() >= self.nodes
        ):
            raise InputError(f"{name} must be int64 node numbers from 0 to {self.nodes - 1}")

    def marked(self, name: str, nodes: int | Tensor) -> Tensor:
        """bool [rows, nodes], from `nodes`: one node, one for each row, or such a mask itself.

        An error calls the argument `name`.
        """
        nodes = torch.as_tensor(nodes, device=self.tails.device)
        if nodes.dtype != torch.bool:
            self.check_nodes(name, nodes)
            nodes = nodes[..., None] == torch.arange(self.nodes, device=nodes.device)
        mask = torch.atleast_2d(nodes)
        rows = len(self.tails) if self.tails.dim() == 2 else len(mask)
        if mask.shape not in ((1, self.nodes), (rows, self.nodes)):
            raise InputError(f"{name} must be a node, one for each of {rows} rows, or a mask")
        return mask.expand(rows, -1)

    def costs(self) -> Tensor:
        """The weights as float64, or ones if there are none."""
        return (torch.ones_like(self.tails) if self.weights is None else self.weights).double()

    def relax(self, best: Tensor, offers: Tensor, costs: Tensor | int) -> Tensor:
        """`best`, lowered at each edge's head to `offers` at its tail plus its entry in `costs`."""
        tails, heads = (ends.long().expand(len(best), -1) for ends in (self.tails, self.heads))
        return best.scatter_reduce(1, heads, offers.gather(1, tails).add_(costs), "amin")


def bfs(graph: Graph, sources: int | Tensor) -> Tensor:
    """int32 [rows, nodes]: the fewest edges of `graph` from a source, or -1 if none leads there.

    `sources` is one node, one node for each row, or a bool mask [rows, nodes].
    """
    far = graph.nodes
    start = torch.where(graph.marked("sources", sources), 0, far).int()
    hops = iterate(lambda hops: graph.relax(hops, hops, 1), start, max_steps=far).state
    return hops.masked_fill(hops == far, -1)


def bellman_ford(graph: Graph, sources: int | Tensor) -> Tensor:
    """float64 [rows, nodes]: distances in `graph` from `sources`, infinite where unreachable.

    `sources` is as for `bfs`. Weights may be negative.
    """
    costs = graph.costs()
    # A shortest path has fewer edges than there are nodes, so only a negative cycle moves later.
    result = iterate(
        lambda d: graph.relax(d, d, costs),
        _start(graph, sources),
        max_steps=graph.nodes,
        warn=False,
    )
    if not result.converged.all():
        distances = result.state.masked_fill(~result.converged[:, None], math.nan)
        raise NegativeCycleError((~result.converged).nonzero()[:, 0].tolist(), distances)
    return result.state


def dijkstra(graph: Graph, sources: int | Tensor) -> Tensor:
    """As `bellman_ford` from `sources`, for a `graph` whose weights are at least 0.

    Each step settles the nearest open nodes.
    """
    start = _start(graph, sources)
    return _best_first(graph, start, torch.zeros_like(start), torch.zeros_like(start).bool())


def a_star(graph: Graph, sources: int | Tensor, goals: int | Tensor, heuristic: Tensor) -> Tensor:
    """float64 [rows]: the least distance in `graph` from `sources` to `goals`, or infinity.

    Both are given as for `bfs`. `heuristic`, [nodes] or [rows, nodes], must never exceed a node's
    true distance to a goal. It need not be consistent: a node that is reached more cheaply is
    opened again.
    """
    if heuristic.shape[-1:] != (graph.nodes,) or heuristic.isnan().any():
        raise InputError(f"heuristic must hold a number for each of the {graph.nodes} nodes")
    try:
        start, is_goal, estimate = torch.broadcast_tensors(
            _start(graph, sources), graph.marked("goals", goals), heuristic.double().clamp(min=0)
        )
    except RuntimeError as error:
        raise InputError("sources, goals and heuristic differ in their number of rows") from error
    return _best_first(graph, start, estimate, is_goal).masked_fill(~is_goal, math.inf).amin(1)


def _start(graph: Graph, sources: int | Tensor) -> Tensor:
    return torch.where(graph.marked("sources", sources), 0.0, math.inf).double()


def _best_first(graph: Graph, start: Tensor, heuristic: Tensor, is_goal: Tensor) -> Tensor:
    costs = graph.costs()
    if (costs < 0).any():
        raise InputError("a weight is negative: use bellman_ford")

    def expand(state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        distance, is_open = state
        promise = (distance + heuristic).masked_fill(~is_open, math.inf)
        to_goal = distance.masked_fill(~is_goal, math.inf).amin(1, keepdim=True)
        chosen = (promise == promise.amin(1, keepdim=True)) & (promise < to_goal)
        lowered = graph.relax(distance, distance.masked_fill(~chosen, math.inf), costs)
        return lowered, (is_open & ~chosen) | (lowered < distance)

    # With a consistent heuristic no node is expanded twice; the limit leaves room for the others.
    return iterate(expand, (start, start == 0), max_steps=graph.nodes**3 + 1).state[0]
