"""TabuCol and DSATUR as compiled loops. Both count each vertex's neighbours of each colour."""

import numpy as np
from numpy.typing import NDArray

from openlm.core.compiling import (
    Kernel,
    i64,
    inlined,
    random_below,
    u32,
)
from openlm.search.problems import Baseline

_STEPS, _CONFLICTS, _BEST, _LISTED, _WIDENING, _LOWEST, _HIGHEST = range(7)
# A reactive search is trapped if its conflicts stay within `_NARROW` for a window of steps.
_WINDOW, _NARROW, _WIDER_BY = 1000, 2, 20


class TabuSearch(Baseline):
    def __init__(
        self,
        starts: NDArray,
        neighbours: NDArray,
        colors: int,
        key: int,
        limit: int,
        tenure: float,
        spread: int,
        reactive: bool,
    ) -> None:
        vertices = len(starts) - 1
        self.best = np.random.default_rng(key % 2**64).integers(
            colors, size=vertices, dtype=np.int16
        )
        self._counters = np.array([-1, 0, 0, 0, 0, 0, 0])
        self._arguments = (
            *(
                starts,
                neighbours.view(u32),
                key,
                float(tenure),
                spread,
                reactive,
                self._counters,
                self.best,
                self.best.copy(),
            ),
            np.zeros((vertices, colors), np.int32),
            np.zeros((vertices, colors), np.int64),
            np.zeros(vertices, u32),
            np.full(vertices, -1, np.int32),
        )
        self.limit = limit

    def advance(self, until: int) -> None:
        until = min(until, self.limit)
        _tabucol(*self._arguments, until)
        self.steps = int(self._counters[_STEPS])
        self.is_done = not self._counters[_BEST]


@Kernel
def _tabucol(
    starts: NDArray[np.integer],
    neighbours: NDArray[np.integer],
    key: int,
    tenure: float,
    spread: int,
    reactive: bool,
    counters: NDArray[np.integer],
    best: NDArray[np.integer],
    color: NDArray[np.integer],
    neighbour_colors: NDArray[np.integer],
    barred_until: NDArray[np.integer],
    listed: NDArray[np.integer],
    place: NDArray[np.integer],
    until: int,
) -> None:
    """`listed` holds the vertices in conflict, and `place` where each is in it, or -1."""
    step = counters[_STEPS]
    conflicts = counters[_CONFLICTS]
    fewest = counters[_BEST]
    count = counters[_LISTED]
    if step < 0:
        for vertex in range(len(color)):
            for other in neighbours[starts[vertex] : starts[vertex + 1]]:
                neighbour_colors[vertex, color[other]] += 1
            conflicts += neighbour_colors[vertex, color[vertex]]
            count = _relist(
                listed, place, count, vertex, neighbour_colors[vertex, color[vertex]] > 0
            )
        step, conflicts, fewest = 0, conflicts // 2, conflicts // 2
    while conflicts and step < until:
        step += 1
        if reactive:
            _react(counters, step, conflicts)
        least = 2**30
        ties = 0
        chosen = 0
        new = 0
        for vertex in listed[:count]:
            own = neighbour_colors[vertex]
            barred = barred_until[vertex]
            now = own[u32(color[vertex])]
            for candidate in range(len(own)):
                loss = own[candidate] - now
                if (
                    loss <= least
                    and candidate != color[vertex]
                    and (barred[candidate] < step or conflicts + loss < fewest)
                ):
                    least, ties = loss, 1 + ties * (loss == least)
                    if ties == 1 or random_below(key + step, ties, ties) == 0:
                        chosen = i64(vertex)
                        new = candidate
        if not ties:  # every move is barred
            continue
        old = color[chosen]
        color[chosen] = new
        conflicts = conflicts + least
        barred_until[chosen, old] = (
            step
            + np.int64(tenure * count)
            + random_below(key + step, 0, spread + counters[_WIDENING])
        )
        for other in neighbours[starts[chosen] : starts[chosen + 1]]:
            neighbour_colors[other, u32(old)] -= 1
            neighbour_colors[other, u32(new)] += 1
            if color[other] == old or color[other] == new:
                count = _relist(
                    listed, place, count, other, neighbour_colors[other, u32(color[other])] > 0
                )
        count = _relist(listed, place, count, chosen, neighbour_colors[chosen, new] > 0)
        if conflicts < fewest:
            fewest = conflicts
            for vertex in range(len(color)):
                best[vertex] = color[vertex]
    counters[_STEPS] = step
    counters[_CONFLICTS] = conflicts
    counters[_BEST] = fewest
    counters[_LISTED] = count


@inlined
def _react(counters: NDArray[np.integer], step: int, conflicts: int) -> None:
    counters[_LOWEST] = min(counters[_LOWEST], conflicts)
    counters[_HIGHEST] = max(counters[_HIGHEST], conflicts)
    if step % _WINDOW == 0:
        is_trapped = counters[_HIGHEST] - counters[_LOWEST] <= _NARROW
        counters[_WIDENING] = max(0, counters[_WIDENING] + (_WIDER_BY if is_trapped else -1))
        counters[_LOWEST] = counters[_HIGHEST] = conflicts


@inlined
def _relist(
    listed: NDArray[np.integer],
    place: NDArray[np.integer],
    count: int,
    vertex: int,
    in_conflict: bool,
) -> int:
    if in_conflict and place[vertex] < 0:
        listed[count], place[vertex] = vertex, count
        return count + 1
    if not in_conflict and place[vertex] >= 0:
        last = listed[count - 1]
        listed[place[vertex]] = last
        place[last] = place[vertex]
        place[vertex] = -1
        return count - 1
    return count


class Saturation(Baseline):
    def __init__(self, starts: NDArray, neighbours: NDArray, colors: int) -> None:
        vertices = len(starts) - 1
        self.best = np.zeros(vertices, np.int16)
        self.limit = vertices
        # A tournament tree. A vertex's rank is (its neighbours' colours << 32) + those without one.
        leaves = 1 << max(1, vertices - 1).bit_length()
        ranks = np.full(2 * leaves, -1)
        ranks[leaves : leaves + vertices] = np.diff(starts)
        while leaves := leaves // 2:
            ranks[leaves : 2 * leaves] = ranks[2 * leaves : 4 * leaves].reshape(-1, 2).max(1)
        self._arguments = (
            starts,
            neighbours,
            self.best,
            np.zeros((vertices, colors), np.int32),
            ranks,
        )

    def advance(self, until: int) -> None:
        until = min(until, self.limit)
        _dsatur(*self._arguments, max(0, until - self.steps))
        self.steps = max(self.steps, until)


@Kernel
def _dsatur(
    starts: NDArray[np.integer],
    neighbours: NDArray[np.integer],
    color: NDArray[np.integer],
    neighbour_colors: NDArray[np.integer],
    ranks: NDArray[np.integer],
    steps: int,
) -> None:
    leaves = len(ranks) // 2
    for _ in range(steps):
        node = 1
        while node < leaves:
            node = 2 * node + (ranks[2 * node + 1] > ranks[2 * node])
        vertex = node - leaves
        chosen = 0
        for candidate in range(neighbour_colors.shape[1]):
            chosen = (
                candidate
                if neighbour_colors[vertex, candidate] < neighbour_colors[vertex, chosen]
                else chosen
            )
        color[vertex] = chosen
        _set_rank(ranks, node, -1)
        for other in neighbours[starts[vertex] : starts[vertex + 1]]:
            if ranks[leaves + other] >= 0:
                _set_rank(
                    ranks,
                    leaves + other,
                    ranks[leaves + other]
                    - 1
                    + (np.int64(neighbour_colors[other, chosen] == 0) << 32),
                )
                neighbour_colors[other, chosen] += 1


@inlined
def _set_rank(ranks: NDArray[np.integer], node: int, rank: int) -> None:
    ranks[node] = rank
    while node > 1:
        node //= 2
        best = max(ranks[2 * node], ranks[2 * node + 1])
        if ranks[node] == best:
            break
        ranks[node] = best
