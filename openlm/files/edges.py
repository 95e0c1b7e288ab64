"""A graph as it was read, and collecting its edges line by line."""

import math
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from openlm.files.dimacs import MOST_LINKS
from openlm.files.number_rows import Numbers, are_whole
from openlm.files.sources import Source

WeightRule = Callable[[float], str | None]  # what is wrong with a weight, if anything


@dataclass(frozen=True)
class EdgeList:
    """A graph exactly as it was read, with its vertices numbered from 0."""

    vertices: int
    ends: NDArray[np.int32]  # [edges, 2]: tail and head
    weights: NDArray[np.float64]  # 1 where none was given
    names: Sequence[object] | None = None  # None: the numbers from 1
    directed: bool = False

    @property
    def size(self) -> int:
        return 1 + self.vertices + len(self.ends)


class Edges:
    def __init__(self, source: Source, check_weight: WeightRule) -> None:
        self.source, self.check_weight = source, check_weight
        self.ends = array("i")
        self.weights = array("d")

    def add(self, line: int, tail: int, head: int, weight: str = "1") -> None:
        try:
            value = math.nan if "_" in weight else float(weight)
        except ValueError:
            value = math.nan
        if problem := self.check_weight(value) if math.isfinite(value) else "is not a number":
            self.source.refuse(line, f"the weight {weight[:40]} {problem}")
        if len(self.weights) == 2 * MOST_LINKS:
            self.source.refuse(line, f"there are more edges than the limit of {MOST_LINKS:,}")
        self.ends.extend((tail, head))
        self.weights.append(value)

    def allows(self, weights: NDArray[np.float64]) -> bool:
        """If not, `add` says which line is at fault. A rule allows a range of weights."""
        has_room = len(self.weights) + len(weights) <= 2 * MOST_LINKS
        return has_room and not any(map(self.check_weight, (weights.min(), weights.max())))

    def add_plain(self, numbers: Numbers | None, vertices: int) -> bool:
        """Add rows of two vertices' numbers and perhaps a weight, unless anything is amiss."""
        if numbers is None or numbers.shape[1] not in (2, 3):
            return False
        ends = numbers[:, :2]
        weights = numbers[:, 2] if numbers.shape[1] == 3 else np.ones(len(numbers))
        if not (
            are_whole(ends) and 1 <= ends.min() <= ends.max() <= vertices and self.allows(weights)
        ):
            return False
        self.ends.frombytes((ends - 1).astype(np.int32).tobytes())
        self.weights.frombytes(weights.tobytes())
        return True

    def add_numbered(self, line: int, words: list[str], vertices: int) -> None:
        if len(words) not in (2, 3):
            self.source.refuse(line, "an edge is two vertices and perhaps a weight; is it cut off?")
        for word in words[:2]:
            if not (word.isdecimal() and len(word) < 20 and 1 <= int(word) <= vertices):
                self.source.refuse(
                    line, f"a vertex is a number from 1 to {vertices}, not {word[:40]!r}"
                )
        self.add(line, int(words[0]) - 1, int(words[1]) - 1, *words[2:])

    def graph(
        self, vertices: int, names: Sequence[object] | None = None, directed: bool = False
    ) -> EdgeList:
        ends = np.array(self.ends, np.int32).reshape(-1, 2)
        return EdgeList(vertices, ends, np.array(self.weights, np.float64), names, directed)


def undirected_keys(ends: NDArray[np.int32]) -> NDArray[np.int64]:
    """A number for each edge, which is the same in both of its directions."""
    tails, heads = ends.T
    return np.minimum(tails, heads).astype(np.int64) << 32 | np.maximum(tails, heads)
