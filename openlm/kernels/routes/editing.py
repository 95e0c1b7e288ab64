"""Cutting parts out of an answer, and taking from their repairs whatever is no worse.

An answer is the two neighbours of each node, in no direction. On routes the depot has any number
of neighbours, so its own are not kept. On a tour it is a node like any other.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from openlm.core.compiling import Int32s, Ints, Kernel, inlined, random_below, random_uniform

Doubles = NDArray[np.float64]

SPARE = 5  # the nodes that freeing one may add to a part: itself, two neighbours and two ends
# The rows of `Plan.marks`. A node is marked if its entry equals the present stamp.
_IN_PART, _FREE, _WALKED, _PLACE = range(4)
# The rows of `Plan.scratch`, which has a column for each node of a part.
_FIRST, _SECOND, _GROUP, _BLOCKED, _CHOSEN = range(5)
MARKS, SCRATCH = 4, 5


class Plan(NamedTuple):
    points: Doubles  # [nodes, 2]
    demands: Ints  # [nodes]
    capacity: int
    rounding: Doubles  # the fields of `Rounding`
    depot: int  # 0, or on a tour -1, which is no node
    links: Ints  # [nodes, 2]
    best_links: Ints
    costs: Doubles  # of `links`, and of `best_links`
    stamp: Ints  # [1]
    marks: Ints  # [MARKS, nodes]
    scratch: Ints  # [SCRATCH, nodes]
    changes: Doubles  # [nodes]: in cost, by the groups of a part


class Cuts(NamedTuple):
    """Parts, each with the depot or a free node first. All but `counts` are [parts, nodes]."""

    nodes: Ints  # their numbers in the whole instance
    partners: Ints  # by their numbers in the part
    inner: Ints  # at the end of a tie: its neighbour within the stretch that the tie stands for
    demands: Int32s
    counts: Ints


@Kernel
def cut(plan: Plan, cuts: Cuts, candidates: Ints, longest: Ints, keys: Ints) -> None:
    """Free a string of up to `longest` customers around each of a part's `candidates` in turn.

    That ends when the part is full, or at a candidate of -1. What is left of each route that has
    been touched becomes ties.
    """
    for part in range(len(cuts.counts)):
        plan.stamp[0] += 1
        nodes, stamp = cuts.nodes[part], plan.stamp[0]
        count = 0 if plan.depot else _add(plan, nodes, 0, 0)
        is_full = False
        for turn in range(candidates.shape[1]):
            centre = candidates[part, turn]
            if centre < 0 or is_full:
                break
            if centre == plan.depot or plan.marks[_FREE, centre] == stamp:
                continue
            more = random_below(keys[part], 2 * turn, longest[part])
            one_way = random_below(keys[part], 2 * turn + 1, more + 1)
            count, is_full = _free(plan, nodes, count, centre)
            for side in range(2):
                before, node = centre, plan.links[centre, side]
                for _ in range(more - one_way if side else one_way):
                    if is_full or node == plan.depot or plan.marks[_FREE, node] == stamp:
                        break
                    count, is_full = _free(plan, nodes, count, node)
                    before, node = node, _next(plan, before, node)
        cuts.counts[part] = count
        _tie(plan, cuts, part)


@inlined
def _next(plan: Plan, before: int, node: int) -> int:
    return plan.links[node, 0] + plan.links[node, 1] - before


@inlined
def _add(plan: Plan, nodes: Ints, count: int, node: int) -> int:
    if plan.marks[_IN_PART, node] == plan.stamp[0]:
        return count
    plan.marks[_IN_PART, node], plan.marks[_PLACE, node] = plan.stamp[0], count
    nodes[count] = node
    return count + 1


@inlined
def _free(plan: Plan, nodes: Ints, count: int, node: int) -> tuple[int, bool]:
    """The part's new count, and whether it was too full to take the node."""
    stamp = plan.stamp[0]
    grown = _add(plan, nodes, count, node)
    is_new_route = not plan.depot and plan.marks[_WALKED, node] != stamp
    for side in range(2):
        before, other = node, plan.links[node, side]
        grown = _add(plan, nodes, grown, other)
        if is_new_route:
            while other != 0:
                plan.marks[_WALKED, other] = stamp
                before, other = other, _next(plan, before, other)
            grown = _add(plan, nodes, grown, before)
    if grown > len(nodes) - SPARE:
        return count, True
    plan.marks[_FREE, node] = stamp
    return grown, False


@inlined
def _tie(plan: Plan, cuts: Cuts, part: int) -> None:
    nodes, partners, count = cuts.nodes[part], cuts.partners[part], cuts.counts[part]
    for place in range(len(nodes)):
        if place >= count:
            nodes[place] = nodes[0]
        partners[place] = place
        cuts.demands[part, place] = plan.demands[nodes[place]]
    for place in range(count):
        end = nodes[place]
        if not _stays(plan, end) or partners[place] != place:
            continue
        inner = plan.links[end, 0 if _stays(plan, plan.links[end, 0]) else 1]
        if not _stays(plan, inner):
            continue
        before, node, load = end, inner, plan.demands[end]
        while _stays(plan, _next(plan, before, node)):
            load += plan.demands[node]
            before, node = node, _next(plan, before, node)
        other = plan.marks[_PLACE, node]
        partners[place], partners[other] = other, place
        cuts.inner[part, place], cuts.inner[part, other] = inner, before
        cuts.demands[part, place] = load


@inlined
def _stays(plan: Plan, node: int) -> bool:
    return node != plan.depot and plan.marks[_FREE, node] != plan.stamp[0]


@Kernel
def take(plan: Plan, cuts: Cuts, visits: Ints, temperature: float, keys: Ints) -> None:
    """Compare each try of `visits` [parts, tries, any] with the answer as it now is.

    The links in which they differ fall into groups that share no node. Each group is taken alone,
    and then the rest together, if the answer stays valid and the change in cost passes the
    Metropolis test. So parts may overlap: what an earlier one has outdated is passed over.
    """
    for part in range(len(cuts.counts)):
        plan.stamp[0] += 1
        nodes, count, stamp = cuts.nodes[part], cuts.counts[part], plan.stamp[0]
        for place in range(count):
            plan.marks[_IN_PART, nodes[place]], plan.marks[_PLACE, nodes[place]] = stamp, place
        draws = 0
        for attempt in range(visits.shape[1]):
            _link(plan, cuts, part, visits[part, attempt])
            _group(plan, nodes, count, stamp)
            draws = _take_groups(plan, nodes, count, temperature, keys[part], draws)


@inlined
def _link(plan: Plan, cuts: Cuts, part: int, visits: Ints) -> None:
    """Each node's neighbours in one try, by their numbers in the whole instance."""
    nodes, partners = cuts.nodes[part], cuts.partners[part]
    for turn in range(len(visits)):
        place = visits[turn]
        if place:
            before = visits[turn - 1] if turn else 0
            after = visits[turn + 1] if turn + 1 < len(visits) else 0
            inner, partner = cuts.inner[part, place], partners[place]
            plan.scratch[_FIRST, place] = inner if before == partner else nodes[before]
            plan.scratch[_SECOND, place] = inner if after == partner else nodes[after]
    plan.scratch[_FIRST, 0] = nodes[visits[0]]
    plan.scratch[_SECOND, 0] = nodes[visits[cuts.counts[part] - 2]]


@inlined
def _group(plan: Plan, nodes: Ints, count: int, stamp: int) -> None:
    """A node whose links stay gets the group -1. A group goes by one of its nodes."""
    groups, blocked = plan.scratch[_GROUP], plan.scratch[_BLOCKED]
    for place in range(count):
        groups[place], blocked[place], plan.changes[place] = place, 0, 0.0
    for place in range(count):
        node = nodes[place]
        old, other_old = plan.links[node, 0], plan.links[node, 1]
        new, other_new = plan.scratch[_FIRST, place], plan.scratch[_SECOND, place]
        if old == other_new or other_old == new:
            new, other_new = other_new, new
        if node == plan.depot or (old == new and other_old == other_new):
            groups[place] = -1
            continue
        for removed, added in ((old, new), (other_old, other_new)):
            if removed == added:
                continue
            plan.changes[place] += _share(plan, node, added) - _share(plan, node, removed)
            for other in (removed, added):
                if plan.marks[_IN_PART, other] != stamp:
                    blocked[place] = 1
                elif other != plan.depot:
                    groups[_root(groups, place)] = _root(groups, plan.marks[_PLACE, other])
    for place in range(count):
        if groups[place] >= 0 and groups[place] != place:
            root = _root(groups, place)
            groups[place] = root
            plan.changes[root] += plan.changes[place]
            blocked[root] |= blocked[place]


@inlined
def _root(groups: Ints, place: int) -> int:
    while groups[place] != place:
        place = groups[place]
    return place


@inlined
def _share(plan: Plan, node: int, other: int) -> float:
    """Of a link's length: all of it if it leads to the depot, and else half."""
    x, y = (
        plan.points[node, 0] - plan.points[other, 0],
        plan.points[node, 1] - plan.points[other, 1],
    )
    sign, length = plan.rounding[0], math.sqrt((x * x + y * y) / plan.rounding[2])
    if sign:
        length = sign * np.floor(sign * length + plan.rounding[1])
    return length if other == plan.depot else length / 2


@inlined
def _take_groups(
    plan: Plan, nodes: Ints, count: int, temperature: float, key: int, draws: int
) -> int:
    groups, blocked, chosen = plan.scratch[_GROUP], plan.scratch[_BLOCKED], plan.scratch[_CHOSEN]
    for place in range(count):
        chosen[place] = 0
    left, change_left = 0, 0.0
    for root in range(count):
        if groups[root] == root and not blocked[root]:
            chosen[root], draws = 1, draws + 1
            if _try(plan, nodes, count, plan.changes[root], temperature, key, draws):
                blocked[root] = 1
            else:
                left, change_left = left + 1, change_left + plan.changes[root]
            chosen[root] = 0
    if left > 1:
        for root in range(count):
            chosen[root] = groups[root] == root and not blocked[root]
        draws += 1
        _try(plan, nodes, count, change_left, temperature, key, draws)
    return draws


@inlined
def _try(
    plan: Plan, nodes: Ints, count: int, change: float, temperature: float, key: int, draw: int
) -> bool:
    """Take the chosen groups, if they pass."""
    if change > -temperature * math.log(1 - random_uniform(key, draw)):
        return False
    _swap(plan, nodes, count)
    if not _is_valid(plan, nodes, count):
        _swap(plan, nodes, count)
        return False
    plan.costs[0] += change
    if plan.costs[0] < plan.costs[1] * (1 - 1e-12):
        plan.costs[1] = plan.costs[0]
        for node in range(len(plan.links)):
            for side in range(2):
                plan.best_links[node, side] = plan.links[node, side]
    return True


@inlined
def _is_chosen(plan: Plan, place: int) -> bool:
    group = plan.scratch[_GROUP, place]
    return group >= 0 and plan.scratch[_CHOSEN, group] != 0


@inlined
def _swap(plan: Plan, nodes: Ints, count: int) -> None:
    for place in range(count):
        if _is_chosen(plan, place):
            for side in range(2):
                held = plan.links[nodes[place], side]
                plan.links[nodes[place], side] = plan.scratch[_FIRST + side, place]
                plan.scratch[_FIRST + side, place] = held


@inlined
def _is_valid(plan: Plan, nodes: Ints, count: int) -> bool:
    """A tour must be one cycle. A changed route must end at the depot, within the capacity."""
    if plan.depot:
        before, node, length = 0, plan.links[0, 0], 1
        while node != 0:
            before, node, length = node, _next(plan, before, node), length + 1
        return length == len(plan.links)
    plan.stamp[0] += 1
    for place in range(count):
        start = nodes[place]
        if not _is_chosen(plan, place) or plan.marks[_WALKED, start] == plan.stamp[0]:
            continue
        load = plan.demands[start]
        for side in range(2):
            before, node = start, plan.links[start, side]
            while node != 0:
                if node == start:
                    return False
                plan.marks[_WALKED, node] = plan.stamp[0]
                load += plan.demands[node]
                before, node = node, _next(plan, before, node)
        if load > plan.capacity:
            return False
    return True


@Kernel
def list_visits(links: Ints, visits: Ints, is_listed: Ints) -> None:
    """The nodes in turn, with a 0 after each route. Both arrays come as zeros."""
    turn = 0
    for first in range(1, len(links)):
        if is_listed[first] or (links[first, 0] and links[first, 1]):
            continue
        before, node = 0, first
        while node != 0:
            visits[turn], is_listed[node], turn = node, 1, turn + 1
            before, node = node, links[node, 0] + links[node, 1] - before
        turn += 1
