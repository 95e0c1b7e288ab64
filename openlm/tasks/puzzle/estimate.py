"""The hand-made estimate for sliding tiles, and IDA* with it, both compiled.

The estimate is the Manhattan distance, plus two moves for each tile that must leave its line to let
others pass (Hansson, Mayer and Yung's linear conflicts). It never exceeds the true distance.

A line is a row or a column. Its *code* has a digit for each of its places: 0 unless the tile there
has its home in this line, and else one more than where. The conflicts are looked up by that code.
"""

from bisect import bisect_left
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from openlm.core.compiling import Bytes, Floats, Int32s, Ints, Kernel, inlined, u32
from openlm.tasks.puzzle.tiles import Tiles

# What a search keeps between two slices, in its array of counters.
DEPTH, BOUND, NODES = range(3)
# What it keeps for each depth: the blank's place, the estimate, and the next move to try.
BLANK, ESTIMATE, NEXT_MOVE = range(3)
_MOVES = 4


class Tables(NamedTuple):
    targets: Int32s  # [place, move]: where the blank goes; at the edge it stays
    lines: Int32s  # [place, 2]: the numbers of its row and of its column
    digits: Int32s  # [tile, place, 2]: what the tile adds to the codes of those two lines
    distances: Int32s  # [tile, place]
    conflicts: Int32s  # [code]: the moves that they cost


@lru_cache(maxsize=4)
def tables_of(rules: Tiles) -> Tables:
    side = rules.side
    places = np.stack(divmod(np.arange(side * side), side), 1)  # [place, its row and column]
    homes = places[rules.homes][:, None]
    digits = (homes == places) * (homes[..., ::-1] + 1) * (side + 1) ** places[:, ::-1]
    distances = np.abs(homes - places).sum(2)
    digits[0] = distances[0] = 0  # the blank
    codes = product(range(side + 1), repeat=side)
    conflicts = [2 * _must_leave([digit for digit in code[::-1] if digit]) for code in codes]
    arrays = rules.targets, places + np.array([0, side]), digits, distances, conflicts
    return Tables(*(np.ascontiguousarray(array, np.int32) for array in arrays))


def _must_leave(homes: list[int]) -> int:
    """All but a longest run of them that is in order."""
    ends: list[int] = []
    for home in homes:
        at = bisect_left(ends, home)
        ends[at : at + 1] = [home]
    return len(homes) - len(ends)


@inlined
def _estimate(tables: Tables, tiles: Bytes, codes: Int32s) -> int:
    """It also fills `codes`."""
    total = 0
    for line in range(len(codes)):
        codes[line] = 0
    for place in range(len(tiles)):
        total += tables.distances[tiles[place], place]
        for way in range(2):
            codes[u32(tables.lines[place, way])] += tables.digits[tiles[place], place, way]
    for line in range(len(codes)):
        total += tables.conflicts[u32(codes[line])]
    return total


@inlined
def _change(tables: Tables, tile: int, source: int, blank: int, move: int, codes: Int32s) -> int:
    """Of the estimate, if the tile slid. Only the lines that it leaves and enters can change."""
    way = u32(move >> 1)
    left = codes[u32(tables.lines[source, way])]
    entered = codes[u32(tables.lines[blank, way])]
    change: int = tables.distances[tile, blank] - tables.distances[tile, source]
    change += tables.conflicts[u32(left - tables.digits[tile, source, way])]
    change += tables.conflicts[u32(entered + tables.digits[tile, blank, way])]
    return change - tables.conflicts[u32(left)] - tables.conflicts[u32(entered)]


@inlined
def _slide(tables: Tables, tiles: Bytes, source: int, blank: int, codes: Int32s) -> None:
    tile = tiles[source]
    tiles[blank] = tile
    tiles[source] = 0
    for way in range(2):
        codes[u32(tables.lines[source, way])] -= tables.digits[tile, source, way]
        codes[u32(tables.lines[blank, way])] += tables.digits[tile, blank, way]


@Kernel
def estimate_children(tables: Tables, positions: Bytes, codes: Int32s, estimates: Floats) -> None:
    """Fill `estimates` [rows, moves]. That of a move off the board means nothing."""
    for row in range(len(positions)):
        tiles = positions[row]
        own = _estimate(tables, tiles, codes)
        blank = 0
        while tiles[blank]:
            blank += 1
        for move in range(_MOVES):
            source = u32(tables.targets[blank, move])
            estimates[row, move] = own + _change(tables, tiles[source], source, blank, move, codes)


@Kernel
def deepen(
    tables: Tables, tiles: Bytes, codes: Int32s, path: Int32s, counters: Ints, most_nodes: int
) -> bool:
    """IDA*, until it is at the goal, has made `most_nodes` in all, or the path has no more room.

    The first call has counters of zero, and the blank's place in the first row of `path`.
    """
    depth, bound, nodes = counters[DEPTH], counters[BOUND], counters[NODES]
    if not nodes:
        bound = path[0, ESTIMATE] = _estimate(tables, tiles, codes)
    while path[u32(depth), ESTIMATE] and nodes < most_nodes and bound < len(path):
        here = path[u32(depth)]
        blank = u32(here[BLANK])
        previous = u32(path[u32(depth - 1), BLANK]) if depth else blank
        move = here[NEXT_MOVE]
        while move < _MOVES:
            source = u32(tables.targets[blank, u32(move)])
            if source != blank and source != previous:
                nodes += 1
                estimate = here[ESTIMATE] + _change(
                    tables, tiles[source], source, blank, move, codes
                )
                if depth + 1 + estimate <= bound:
                    break
            move += 1
        if move < _MOVES:
            here[NEXT_MOVE] = move + 1
            _slide(tables, tiles, source, blank, codes)
            depth += 1
            path[u32(depth), BLANK] = source
            path[u32(depth), ESTIMATE] = estimate
            path[u32(depth), NEXT_MOVE] = 0
        elif depth:
            _slide(tables, tiles, previous, blank, codes)
            depth -= 1
        else:
            bound += 2  # all solutions of one start are even, or all are odd
            here[NEXT_MOVE] = 0
    counters[DEPTH], counters[BOUND], counters[NODES] = depth, bound, nodes
    return not path[u32(depth), ESTIMATE]
