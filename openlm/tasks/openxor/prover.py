"""Deciding whether a greedy policy solves every satisfiable instance, of any length.

With finitely many observations the policy is a finite automaton. A *situation* is an observation,
and whether the present stretch is known to be feasible: it began on the required value, or has had
a 1. An edge applies the policy's operator, and lets the instance go on in any way at all: any next
bit, a farther constraint coming into range or not, any constraint after one that was met. So paths
from the start are exactly the beginnings of instances, and any beginning whose stretches are
feasible can be completed to a satisfiable instance. The policy is right if and only if no reachable
situation makes it miss a constraint whose stretch is feasible.
"""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from openlm.core.errors import InputError
from openlm.core.network import Policy
from openlm.operators import Graph, bfs
from openlm.tasks.openxor.observation import MAX_TABLE, Facts, Observer


@dataclass(frozen=True)
class Certificate:
    counterexample: dict[str, Any] | None  # an instance's line; None when the policy is proved
    situations: int  # that an instance can reach
    margin: float  # the least gap between the two logits, over those situations


def obstacle(observer: Observer) -> str | None:
    """Why a policy with this observer cannot be decided, if it cannot."""
    if observer.see_position:
        return "it sees position / n, so it has infinitely many observations"
    if observer.word_bits > 1:
        return (
            f"it works on {observer.word_bits}-bit words, and the prover handles 1-bit words only"
        )
    if not _with_constraint(observer).tabulable:
        return f"a window of {observer.window} gives more than {MAX_TABLE:,} observations"
    return None


@torch.no_grad()
def prove(observer: Observer, policy: Policy, device: torch.device) -> Certificate:
    if reason := obstacle(observer):
        raise InputError(f"this policy cannot be decided: {reason}")
    full = _with_constraint(observer)
    situation = torch.arange(2 * full.table_size)
    facts = full.decode(situation // 2)
    feasible = situation % 2
    logits = policy(observer.table(device)).cpu()[observer.code(facts)]

    bit = facts.words[:, 0]
    after = facts.accumulator ^ (bit * logits.argmax(-1).byte())
    due = facts.distance == 1
    met = after == facts.required
    graph = _edges(full, facts, after, feasible | bit, goes_on=~due, starts_anew=due & met)
    hops = bfs(graph, (facts.accumulator == 0) & (feasible == (facts.required == 0)))[0]

    reachable = hops >= 0
    failures = (reachable & due & ~met & (feasible | bit).bool()).nonzero()[:, 0]
    counterexample = None
    if len(failures):
        path = _path_to(graph, hops, int(failures[hops[failures].argmin()]))
        counterexample = _instance_along(full.decode(path // 2))
    margin = (logits[:, 0] - logits[:, 1])[reachable].abs().min()
    return Certificate(counterexample, int(reachable.sum()), float(margin))


def _with_constraint(observer: Observer) -> Observer:
    """A situation holds the next constraint even if the policy is not shown it."""
    return replace(observer, see_constraint=True)


def _edges(
    observer: Observer,
    facts: Facts,
    after: Tensor,
    feasible: Tensor,
    goes_on: Tensor,
    starts_anew: Tensor,
) -> Graph:
    farther = observer.window + 1
    options = [
        (goes_on, facts.required, facts.distance - 1, feasible),
        (facts.distance == farther, facts.required, facts.distance, feasible),
    ]
    for required in (0, 1):
        for distance in range(1, farther + 1):
            constraint = torch.full_like(after, required), torch.full_like(feasible, distance)
            options.append((starts_anew, *constraint, after == required))
    tails = []
    heads = []
    for next_bit in (0, 1):
        words = torch.cat([facts.words[:, 1:], torch.full_like(after, next_bit)[:, None]], 1)
        for allowed, value, steps, known in options:
            code = observer.code(Facts(after, words, value, steps, facts.progress))
            tails.append(allowed.nonzero()[:, 0])
            heads.append((2 * code + known)[allowed])
    return Graph(len(after), torch.cat(tails), torch.cat(heads))


def _path_to(graph: Graph, hops: Tensor, last: int) -> Tensor:
    path = [last]
    for depth in reversed(range(int(hops[last]))):
        leads_here = (graph.heads == path[-1]) & (hops[graph.tails] == depth)
        path.append(int(graph.tails[leads_here][0]))
    return torch.tensor(path[::-1])


def _instance_along(path: Facts) -> dict[str, object]:
    """The instance that shows these observations in turn. The last one's constraint is missed."""
    bits = "".join(map(str, path.words[:, 0].tolist()))
    beyond = "".join(map(str, path.words[-1, 1:].tolist())).rstrip("0")  # padding gives the zeros
    due = (path.distance == 1).nonzero()[:, 0]
    constraints = [[index + 1, int(path.required[index])] for index in due.tolist()]
    return {
        "id": "counterexample",
        "bits": bits + beyond,
        "target": constraints[-1][1],
        "checkpoints": constraints if beyond else constraints[:-1],
    }
