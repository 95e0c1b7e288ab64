"""Puzzles whose moves are fixed permutations: a move puts `position[move[i]]` at place i."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from openlm.core.errors import InputError
from openlm.tasks.puzzle.rules import Rules, as_whole, check_count, one_hot, words_of

_MOST_FOR_GROUP_THEORY = 32  # places, up to which the test of membership takes under a second


class _Group(Protocol):
    def contains(self, permutation: object) -> bool: ...

    def orbits(self) -> list[set[int]]: ...


class Permutations(Rules):
    def __init__(self, goal: Sequence[str], moves: Mapping[str, Sequence[int]]) -> None:
        super().__init__()
        self.value_names = list(dict.fromkeys(goal))
        self.goal = tuple(map(self.value_names.index, goal))
        self.move_names = tuple(moves)
        self.permutations = [list(move) for move in moves.values()]
        self.inverses = np.argsort(self.permutations).tolist()
        self.undoing = tuple(
            self.permutations.index(inverse) if inverse in self.permutations else len(moves)
            for inverse in self.inverses
        )
        self.features = len(goal) * len(self.value_names)
        # A walk should be somewhat longer than one that could tell all arrangements apart.
        repeats = Counter(goal).values()
        arrangements = math.lgamma(len(goal) + 1) - sum(math.lgamma(n + 1) for n in repeats)
        self.walk_length = 2 + math.ceil(1.5 * arrangements / math.log(max(2, len(moves) - 1)))
        self.most_moves = max(100, 4 * self.walk_length)
        self.value_weight = 1.0

    def apply(self, positions: Tensor, moves: Tensor) -> Tensor:
        return positions.gather(1, self.constant("permutations", positions).index_select(0, moves))

    def take_back(self, positions: Tensor, moves: Tensor) -> Tensor:
        return positions.gather(1, self.constant("inverses", positions).index_select(0, moves))

    def encode(self, positions: Tensor) -> Tensor:
        places = torch.arange(len(self.goal), device=positions.device)
        return one_hot(positions + places * len(self.value_names), self.features)

    def parse(self, text: str) -> tuple[int, ...]:
        words = [word.strip("'") for word in words_of(text)]
        words = [word if word in self.value_names else as_whole(word) for word in words]
        check_count(words, len(self.goal), "values")
        wanted = Counter(self.value_names[value] for value in self.goal)
        for word, count in Counter(words).items():
            if count != wanted[word]:
                raise InputError(
                    f"the goal has {wanted[word]} of the value {word[:20]!r}, and this has {count}"
                )
        return tuple(map(self.value_names.index, words))

    def obstacle(self, start: Sequence[int]) -> str | None:
        """This is exact for a small puzzle whose values all differ. Others may give up instead."""
        from sympy.combinatorics import Permutation

        for orbit in self._group.orbits():
            if Counter(start[at] for at in orbit) != Counter(self.goal[at] for at in orbit):
                return f"no move can bring the goal's values to the places {sorted(orbit)}"
        is_decidable = len(self.value_names) == len(self.goal) <= _MOST_FOR_GROUP_THEORY
        if is_decidable and not self._group.contains(Permutation(list(start))):
            return "it is not in the group that the moves generate"
        return None

    @cached_property
    def _group(self) -> _Group:
        from sympy.combinatorics import Permutation, PermutationGroup  # slow to import

        group: _Group = PermutationGroup(list(map(Permutation, self.permutations)))
        return group
