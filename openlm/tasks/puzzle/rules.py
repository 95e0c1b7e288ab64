"""What any puzzle defines. A position is uint8 [rows, places], with the value at each place."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor

from openlm.core.errors import InputError


class Rules(ABC):
    goal: tuple[int, ...]
    move_names: tuple[str, ...]  # in the order of the operators
    undoing: tuple[
        int, ...
    ]  # for each move, one that undoes it, or the number of moves if none does
    features: int  # how many numbers the policy sees
    walk_length: int  # of the random walks that suit it in training
    most_moves: int  # after which a search gives up
    value_weight: float  # what one move of a network's value counts in a beam

    def __init__(self) -> None:
        self._on_devices: dict[tuple[str, torch.device], Tensor] = {}

    def constant(self, name: str, like: Tensor, dtype: torch.dtype = torch.int64) -> Tensor:
        """The attribute of this name, as a tensor that is made once for each device."""
        key = name, like.device
        if key not in self._on_devices:
            self._on_devices[key] = torch.tensor(
                getattr(self, name), dtype=dtype, device=like.device
            )
        return self._on_devices[key]

    def is_goal(self, positions: Tensor) -> Tensor:
        return (positions == self.constant("goal", positions, torch.uint8)).all(1)

    def legal(self, positions: Tensor) -> Tensor:
        """bool [rows, moves]."""
        return positions.new_ones((len(positions), len(self.move_names)), dtype=torch.bool)

    def arriving(self, positions: Tensor) -> Tensor:
        """bool [rows, moves]: those that can have led to these positions."""
        return self.legal(positions)

    def without_undoing(self, moves: Tensor, last: Tensor) -> Tensor:
        """bool `moves`, less the one that undoes int64 `last` [rows], which is -1 before any."""
        if len(self.move_names) == 1:
            return moves
        undoing = self.constant("undoing", last)[last].masked_fill(last < 0, -1)
        return moves & (torch.arange(moves.shape[1], device=last.device) != undoing[:, None])

    @abstractmethod
    def apply(self, positions: Tensor, moves: Tensor) -> Tensor: ...

    @abstractmethod
    def take_back(self, positions: Tensor, moves: Tensor) -> Tensor:
        """The positions from which `moves` lead to these."""

    @abstractmethod
    def encode(self, positions: Tensor) -> Tensor:
        """float32 [rows, features]."""

    @abstractmethod
    def parse(self, text: str) -> tuple[int, ...]:
        """The position that a line stands for. A malformed one raises an `InputError`."""

    @abstractmethod
    def obstacle(self, start: Sequence[int]) -> str | None:
        """Why the goal cannot be reached from this position. None if no reason is known."""


def one_hot(columns: Tensor, width: int) -> Tensor:
    """float32 [rows, width], with a 1 in each of int64 `columns` [rows, any]."""
    return columns.new_zeros((len(columns), width), dtype=torch.float32).scatter_(1, columns, 1.0)


def words_of(text: str) -> list[str]:
    """As people type a list, or as a program prints one."""
    return re.findall(r"""[^\s,;|/()\[\]"]+""", text)


def as_whole(word: str) -> str:
    """A whole number as NumPy or a spreadsheet writes it, such as 1.2e+01, in plain digits."""
    is_number = re.fullmatch(r"[0-9]{1,9}(\.[0-9]*)?([eE]\+?0?[0-9])?", word)
    return str(int(float(word))) if is_number and float(word).is_integer() else word


def check_count(words: Sequence[str], places: int, noun: str) -> None:
    if len(words) != places:
        raise InputError(f"a start is {places} {noun} on one line, but here there are {len(words)}")


def is_odd(permutation: Sequence[int]) -> bool:
    inversions = sum(a > b for n, a in enumerate(permutation) for b in permutation[n + 1 :])
    return inversions % 2 == 1
