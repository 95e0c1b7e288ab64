"""A problem of one's own on the search engine: Sudoku, whose clues are fixed values."""

from dataclasses import dataclass

import numpy as np

import openlm
from openlm.search import Nogoods, SearchTask
from openlm.tasks import Record

GRID = np.arange(81).reshape(9, 9)
UNITS = np.concatenate([GRID, GRID.T, GRID.reshape(3, 3, 3, 3).swapaxes(1, 2).reshape(9, 9)])
PAIRS = np.unique(UNITS[:, np.transpose(np.triu_indices(9, 1))].reshape(-1, 2), axis=0)


@dataclass(frozen=True)
class Sudoku(SearchTask):
    """An instance is 81 digits from 0 to 8, with -1 for a blank. `length` counts the blanks."""

    name = "sudoku"
    file_suffixes = (".sudoku",)

    def instance(self, rng, length, density):
        rows, columns = np.divmod(GRID.ravel(), 9)
        solution = rng.permutation(9)[(3 * rows + rows // 3 + columns) % 9]
        return np.where(rng.permutation(81) < length, -1, solution)

    def encode(self, clues):
        """For each pair of cells in one row, column or box, and each digit: both have it."""
        return Nogoods(81, 9, PAIRS[:, None, :], np.arange(9)[:, None], fixed=clues)

    def violations(self, clues, grids):
        """The verifier goes by the rules, not by the encoding."""
        repeats = (np.diff(np.sort(grids[:, UNITS])) == 0).sum((1, 2))
        return repeats + ((clues >= 0) & (grids != clues)).sum(1)

    def line(self, clues, grid, violated):
        return {"grid": "".join(map(str, grid + 1)), "violated": violated}

    def read(self, path):
        """A puzzle on each line, with dots for blanks."""
        for number, line in enumerate(path.read_text("utf-8-sig").split(), 1):
            if len(line) != 81 or set(line) - set(".123456789"):
                raise openlm.InputError(f"{path}: puzzle {number} is not 81 digits and dots")
            yield Record(number, len(PAIRS) * 9, np.array([".123456789".find(x) - 1 for x in line]))
