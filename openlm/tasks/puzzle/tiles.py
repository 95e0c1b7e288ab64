"""Sliding tiles on a square board. 0 is the blank, and a move is named for the way that it goes."""

from collections.abc import Sequence

import torch
from torch import Tensor

from openlm.core.errors import InputError
from openlm.tasks.puzzle.rules import Rules, as_whole, check_count, is_odd, one_hot, words_of

DIRECTIONS = {"U": (-1, 0), "D": (1, 0), "L": (0, -1), "R": (0, 1)}  # in rows and columns
_WINDOW = 2  # places on each side of the blank that the policy is also shown from there


class Tiles(Rules):
    """The policy knows a tile by its place in the goal, which is its *home*.

    It sees the board mirrored so that the blank's home is near the top left, and its operators are
    mirrored too. So one policy serves every goal that has the blank in a corner.
    """

    undoing = (1, 0, 3, 2)

    def __init__(self, side: int, goal: Sequence[int] | None = None) -> None:
        super().__init__()
        self.side = side
        count = side * side
        self.goal = tuple(range(count) if goal is None else goal)
        self.homes = [self.goal.index(tile) for tile in range(count)]
        self.walk_length = {3: 40, 4: 100, 5: 240}[side]
        self.most_moves = {3: 100, 4: 200, 5: 400}[side]
        self.value_weight = {3: 0.4, 4: 0.2, 5: 0.1}[side]

        flips_rows, flips_columns = (2 * at >= side for at in divmod(self.homes[0], side))
        self.move_names = tuple(("DU" if flips_rows else "UD") + ("RL" if flips_columns else "LR"))
        board = torch.arange(count).view(side, side)
        axes = [axis for axis, flips in enumerate((flips_rows, flips_columns)) if flips]
        self.mirror = board.flip(axes).flatten().tolist()
        self.mirrored_homes = [self.mirror[home] for home in self.homes]
        # Where the blank goes from each place with each move. At the edge it stays.
        self.targets = [
            [self._moved(place, *DIRECTIONS[name], place) for name in self.move_names]
            for place in range(count)
        ]
        self.legal_at = [[to != place for to in row] for place, row in enumerate(self.targets)]
        near = range(-_WINDOW, _WINDOW + 1)
        self.windows = [
            [self._moved(place, down, right, place) for down in near for right in near]
            for place in range(count)
        ]
        self.offsets = [
            [0, 0] if home == self.mirrored_homes[0] else self._offset(place, home)
            for place in range(count)
            for home in range(count)
        ]
        self.features = count * count + 2 * len(near) ** 2

    def _moved(self, place: int, down: int, right: int, otherwise: int) -> int:
        row, column = place // self.side + down, place % self.side + right
        is_on_board = 0 <= row < self.side and 0 <= column < self.side
        return row * self.side + column if is_on_board else otherwise

    def _offset(self, place: int, home: int) -> list[int]:
        return [home // self.side - place // self.side, home % self.side - place % self.side]

    def legal(self, positions: Tensor) -> Tensor:
        return self.constant("legal_at", positions, torch.bool)[_blanks(positions)]

    def arriving(self, positions: Tensor) -> Tensor:
        return self.legal(positions)[:, self.constant("undoing", positions)]

    def apply(self, positions: Tensor, moves: Tensor) -> Tensor:
        blanks = _blanks(positions)
        targets = self.constant("targets", positions)[blanks, moves, None]
        slid = positions.scatter(1, blanks[:, None], positions.gather(1, targets))
        return slid.scatter_(1, targets, 0)

    def take_back(self, positions: Tensor, moves: Tensor) -> Tensor:
        return self.apply(positions, self.constant("undoing", positions)[moves])

    def encode(self, positions: Tensor) -> Tensor:
        """Which tile is at each place, and how far from home those around the blank are."""
        count = len(self.goal)
        seen = positions[:, self.constant("mirror", positions)]
        homes = self.constant("mirrored_homes", positions)[seen.long()]
        pairs = homes + count * torch.arange(count, device=positions.device)
        features = one_hot(pairs, self.features)
        nearby = pairs.gather(1, self.constant("windows", positions)[_blanks(seen)])
        offsets = self.constant("offsets", positions, torch.float32)
        features[:, count * count :] = offsets[nearby].flatten(1) / 2
        return features

    def parse(self, text: str) -> tuple[int, ...]:
        words = list(map(as_whole, words_of(text)))
        count = len(self.goal)
        check_count(words, count, "tiles")
        for word in words:
            if not (word.isascii() and word.isdecimal() and len(word) < 9 and int(word) < count):
                raise InputError(
                    f"{word[:20]!r} is no tile: they are 1 to {count - 1}, and 0 is the blank"
                )
        tiles = tuple(map(int, words))
        if missing := set(range(count)).difference(tiles):
            raise InputError(f"tile {min(missing)} is missing, and another is there twice")
        return tiles

    def distance(self, start: Sequence[int]) -> int:
        """The tiles' Manhattan distance from the goal."""
        offsets = (self._offset(at, self.homes[tile]) for at, tile in enumerate(start) if tile)
        return sum(abs(down) + abs(right) for down, right in offsets)

    def obstacle(self, start: Sequence[int]) -> str | None:
        """Each move swaps two places, and takes the blank one step."""
        steps = sum(map(abs, self._offset(start.index(0), self.homes[0])))
        if is_odd([self.homes[tile] for tile in start]) == (steps % 2 == 1):
            return None
        goal = " ".join(map(str, self.goal))
        return f"it has the wrong parity for the goal {goal}, which task.goal or --goal can change"


def _blanks(positions: Tensor) -> Tensor:
    return positions.argmin(1)
