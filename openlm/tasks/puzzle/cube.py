"""Rubik's cubes, turned a quarter at a time.

A position is the colour of each facelet. The faces come in the order URFDLB, each row by row as it
lies in the usual net, and a colour is the number of the face that has it in the goal.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import product

import numpy as np
import torch
from torch import Tensor

from openlm.core.errors import InputError
from openlm.tasks.puzzle.notation import Turn, turns_in
from openlm.tasks.puzzle.permutations import Permutations
from openlm.tasks.puzzle.rules import is_odd, one_hot, words_of

FACES = "URFDLB"

Vector = tuple[int, ...]  # to the right, up, and to the front
# Of each face: its normal, and the directions in which its rows and its columns run.
_FRAMES = {
    "U": ((0, 1, 0), (1, 0, 0), (0, 0, 1)),
    "R": ((1, 0, 0), (0, 0, -1), (0, -1, 0)),
    "F": ((0, 0, 1), (1, 0, 0), (0, -1, 0)),
    "D": ((0, -1, 0), (1, 0, 0), (0, 0, -1)),
    "L": ((-1, 0, 0), (0, 0, 1), (0, -1, 0)),
    "B": ((0, 0, -1), (-1, 0, 0), (0, -1, 0)),
}
# The colours of two facelets say which piece they are on, and how it is turned.
_COLOUR_PAIRS = [(a, b) for a, b in product(range(6), repeat=2) if a % 3 != b % 3]


class Cube(Permutations):
    """The 2x2x2 cube has no centres, so its corner DBL stands still, and it turns U, R and F."""

    def __init__(self, side: int) -> None:
        self.side = side
        facelets = _facelets(side)
        self.turns = {
            (face, layer): _clockwise(facelets, _FRAMES[face][0], layer)
            for face, layer in product(FACES, (1, 0, -1))
        }
        moves: dict[str, list[int]] = {}
        for face in FACES if side == 3 else "URF":
            moves |= {
                face: self.turns[face, 1],
                f"{face}'": np.argsort(self.turns[face, 1]).tolist(),
            }
        super().__init__([face for face in FACES for _ in range(side * side)], moves)
        self.walk_length = {2: 16, 3: 24}[side]
        self.most_moves = 100
        self.value_weight = 1.0

        pieces = _pieces(facelets)
        self.corners = [piece for piece in pieces if len(piece) == 3]
        self.edges = [piece for piece in pieces if len(piece) == 2]
        self.first_facelets, self.second_facelets = (
            [piece[n] for piece in self.corners + self.edges] for n in (0, 1)
        )
        self.pair_numbers = [
            _COLOUR_PAIRS.index(pair) if pair in _COLOUR_PAIRS else 0
            for pair in product(range(6), repeat=2)
        ]
        self.features = len(self.first_facelets) * len(_COLOUR_PAIRS)

    def encode(self, positions: Tensor) -> Tensor:
        """Which piece is at each corner and edge, and how it is turned."""
        first = positions.index_select(1, self.constant("first_facelets", positions))
        second = positions.index_select(1, self.constant("second_facelets", positions))
        pairs = self.constant("pair_numbers", positions)[(6 * first + second).long()]
        pieces = torch.arange(pairs.shape[1], device=positions.device)
        return one_hot(pairs + pieces * len(_COLOUR_PAIRS), self.features)

    def parse(self, text: str) -> tuple[int, ...]:
        words = words_of(text)
        if self._may_be_facelets(words):
            return self._recoloured(self._checked_facelets("".join(words)))
        if re.search(r"\[[^\]\"]*,", text):
            raise InputError("this could be a list or a commutator: write its turns out")
        return self._recoloured(self._scrambled(turns_in(words)))

    def _may_be_facelets(self, words: list[str]) -> bool:
        """About as many bare letters as a cube has facelets are those, perhaps with a slip."""
        letters = "".join(words)
        if len(words) == len(letters):
            return abs(len(words) - len(self.goal)) <= 3 and len(set(words)) > 3
        is_bare = letters.isalpha() or letters.isdecimal()
        return is_bare and len(letters) >= len(self.goal) - self.side**2

    def _scrambled(self, turns: Sequence[Turn]) -> str:
        """A solution is for the cube as it is then held, whichever way its centres have gone."""
        colours = [FACES[colour] for colour in self.goal]
        for face, layers, quarters in turns:
            if self.side == 2 and layers in ((0,), (1, 0)):
                raise InputError("a 2x2x2 cube has no middle layer for a wide or a slice turn")
            for layer in layers * quarters:
                colours = [colours[at] for at in self.turns[face, layer]]
        return "".join(colours)

    def _checked_facelets(self, letters: str) -> str:
        if len(letters) != len(self.goal):
            raise InputError(
                f"a cube is {len(self.goal)} facelets, or turns with spaces between them, but here "
                f"there are {len(letters)} characters"
            )
        for letter, count in Counter(letters).items():
            if count != self.side**2:
                raise InputError(
                    f"a colour has {self.side**2} facelets, but {letter!r} has {count}"
                )
        return letters

    def _recoloured(self, letters: str) -> tuple[int, ...]:
        """Any six letters will do, since the pieces that stand still tell each face's colour."""
        if self.side == 3:
            colours = list(letters[4::9])
        else:
            by_corner = [{letters[at] for at in corner} for corner in self.corners]
            still = next(c for c in self.corners if all(self.goal[at] >= 3 for at in c))
            colours = [letters[at] for at in sorted(still)]  # those of D, L and B
            for colour in colours[:3]:  # the opposite colour never shares a corner with it
                beside = set().union(*(corner for corner in by_corner if colour in corner))
                colours.insert(-3, min(set(letters) - beside, default=colour))
        if len(set(colours)) < len(FACES):
            pieces = "centres" if self.side == 3 else "corners"
            raise InputError(f"the {pieces} do not give each face a colour of its own")
        return tuple(map(colours.index, letters))

    def obstacle(self, start: Sequence[int]) -> str | None:
        is_swapped = False
        for pieces, fault in (
            (self.corners, "a corner is twisted"),
            (self.edges, "an edge is flipped"),
        ):
            known = {
                tuple(np.roll([self.goal[at] for at in piece], turn)): (home, turn)
                for home, piece in enumerate(pieces)
                for turn in range(len(piece))
            }
            found = [known.get(tuple(start[at] for at in piece), (-1, 0)) for piece in pieces]
            homes = [home for home, _ in found]
            if sorted(homes) != list(range(len(pieces))):
                return "its colours do not make up the pieces of a cube"
            if pieces and sum(turn for _, turn in found) % len(pieces[0]):
                return fault
            is_swapped ^= is_odd(homes)
        return "two pieces are swapped" if is_swapped and self.edges else None


def _facelets(side: int) -> list[tuple[Vector, Vector]]:
    """Each facelet's piece, as its place in the cube, and its normal."""
    offsets = (-1, 0, 1) if side == 3 else (-1, 1)
    return [
        (tuple(np.array([1, across, down]) @ frame), frame[0])
        for frame in _FRAMES.values()
        for down in offsets
        for across in offsets
    ]


def _clockwise(facelets: list[tuple[Vector, Vector]], axis: Vector, layer: int) -> list[int]:
    def turned_back(vector: Vector) -> Vector:
        return tuple(np.dot(axis, vector) * np.array(axis) + np.cross(axis, vector))

    return [
        facelets.index((turned_back(piece), turned_back(normal)))
        if np.dot(axis, piece) == layer
        else at
        for at, (piece, normal) in enumerate(facelets)
    ]


def _pieces(facelets: list[tuple[Vector, Vector]]) -> list[list[int]]:
    """Each piece's facelets: first that on U or D, or else on F or B, and then on in one sense."""
    by_piece = defaultdict(list)
    for at, (piece, _) in enumerate(facelets):
        by_piece[piece].append(at)
    for own in by_piece.values():
        own.sort(key=lambda at: (not facelets[at][1][1], not facelets[at][1][2]))
        if len(own) == 3 and np.linalg.det([facelets[at][1] for at in own]) < 0:
            own[1:] = own[:0:-1]
    return list(by_piece.values())
