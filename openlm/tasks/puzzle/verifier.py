"""Replaying a solution, with none of the code that the solvers move by."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from openlm.core import verdicts
from openlm.tasks.puzzle.permutations import Permutations
from openlm.tasks.puzzle.rules import Rules
from openlm.tasks.puzzle.tiles import Tiles

Positions = NDArray[np.uint8]  # [rows, places]


@dataclass(frozen=True)
class Solutions:
    moves: Tensor  # uint8 [rows, any], as numbers in `Rules.move_names`; padded
    lengths: Tensor  # int64 [rows]


@dataclass(frozen=True)
class Verdicts(verdicts.Verdicts):
    lengths: Tensor  # int64 [rows]


def verify(rules: Rules, starts: Tensor, answers: Solutions) -> Verdicts:
    positions = starts.cpu().numpy().copy()
    moves, lengths = answers.moves.cpu().numpy().astype(np.int64), answers.lengths.cpu().numpy()
    is_legal = (lengths >= 0) & (lengths <= moves.shape[1])
    for step in range(min(moves.shape[1], lengths.max(initial=0))):
        is_legal &= (step >= lengths) | np.isin(moves[:, step], range(len(rules.move_names)))
        rows = np.flatnonzero(is_legal & (step < lengths))
        positions[rows], is_legal[rows] = moved(rules, positions[rows], moves[rows, step])
    solved = is_legal & (positions == rules.goal).all(1)
    return Verdicts(torch.from_numpy(solved).to(starts.device), answers.lengths)


def moved(
    rules: Rules, positions: Positions, moves: NDArray[np.int64]
) -> tuple[Positions, NDArray[np.bool_]]:
    """The positions after one move each, and whether that move was legal."""
    if isinstance(rules, Permutations):
        after = np.take_along_axis(positions, np.array(rules.permutations)[moves], 1)
        return after, np.ones(len(moves), bool)
    assert isinstance(rules, Tiles)
    names = np.array(rules.move_names)[moves]
    rows, blanks = np.nonzero(positions == 0)
    row = blanks // rules.side + (names == "D") - (names == "U")
    column = blanks % rules.side + (names == "R") - (names == "L")
    is_legal = (row >= 0) & (row < rules.side) & (column >= 0) & (column < rules.side)
    others = np.where(is_legal, row * rules.side + column, blanks)
    after = positions.copy()
    after[rows, blanks] = positions[rows, others]
    after[rows, others] = 0
    return after, is_legal
