"""The hand-made solvers of puzzles."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, cast

import numpy as np
import torch
from torch import Tensor

from openlm.beam.ranking import Ranking
from openlm.beam.solver import AnyBeam
from openlm.core.batch import Batch, Context
from openlm.core.budget import Budget
from openlm.core.errors import InputError, import_extra
from openlm.core.network import Memory
from openlm.core.settings import Setting, check_settings
from openlm.core.solver import Solver
from openlm.core.task import Task
from openlm.tasks.puzzle.cube import FACES
from openlm.tasks.puzzle.definitions import TILES
from openlm.tasks.puzzle.task import Puzzle, Starts, State
from openlm.tasks.puzzle.tiles import Tiles
from openlm.tasks.puzzle.verifier import Solutions

_NODES_PER_SLICE = 2**21  # between two looks at the clock


def _check_puzzle(task: Task, solver: Solver, suitable: Sequence[str]) -> None:
    if cast(Puzzle, task).puzzle not in suitable:
        raise InputError(f"solver={solver.label} is for task.puzzle={' or '.join(suitable)}")


class _OneByOne(Solver):
    task_name = "puzzle"
    heeds_context_budget = True
    takes_search_steps = False

    @abstractmethod
    def moves_from(self, task: Puzzle, start: list[int], budget: Budget) -> list[int]:
        """A solution, or no moves if it gives up. The start is solvable, and is not the goal."""

    def solve(self, context: Context[Puzzle], batch: Batch[Starts]) -> Solutions:
        task, starts = context.task, batch.instances
        is_open = (~starts.is_hopeless & ~task.rules.is_goal(starts.positions)).tolist()
        moves = torch.zeros(len(is_open), task.step_limit(starts), dtype=torch.uint8)
        lengths = torch.zeros(len(is_open), dtype=torch.int64)
        for row, start in enumerate(starts.positions.tolist()):
            found = self.moves_from(task, start, context.budget) if is_open[row] else []
            if len(found) <= moves.shape[1]:
                moves[row, : len(found)] = torch.tensor(found, dtype=torch.uint8)
                lengths[row] = len(found)
            context.advance(1)
        return Solutions(moves.to(starts.positions.device), lengths.to(starts.positions.device))


@dataclass
class IDAStar(_OneByOne):
    """Korf's IDA* for tiles, on one thread. Any solution that it finds is a shortest one."""

    max_nodes: Annotated[
        int, Setting("The positions after which it gives up on a start.", low=1)
    ] = 10**10

    def __post_init__(self) -> None:
        check_settings(self, "solver")

    @property
    def label(self) -> str:
        return "ida"

    def check(self, task: Task) -> None:
        super().check(task)
        _check_puzzle(task, self, list(TILES))

    def moves_from(self, task: Puzzle, start: list[int], budget: Budget) -> list[int]:
        from openlm.tasks.puzzle import estimate  # Numba is slow to import

        rules = cast(Tiles, task.rules)
        tiles = np.array(start, np.uint8)
        codes = np.zeros(2 * rules.side, np.int32)
        path = np.zeros(((task.max_moves or rules.most_moves) + 1, 3), np.int32)
        path[0, estimate.BLANK] = start.index(0)
        counters = np.zeros(3, np.int64)
        while counters[estimate.NODES] < self.max_nodes and counters[estimate.BOUND] < len(path):
            until = min(self.max_nodes, int(counters[estimate.NODES]) + _NODES_PER_SLICE)
            if estimate.deepen(estimate.tables_of(rules), tiles, codes, path, counters, until):
                return list((path[: counters[estimate.DEPTH], estimate.NEXT_MOVE] - 1).tolist())
            if budget.is_spent:
                break
        return []


class Kociemba(_OneByOne):
    """Kociemba's two-phase algorithm, which stops at its first solution of at most 24 turns.

    It counts a half turn as one move. Here that is two.
    """

    def check(self, task: Task) -> None:
        super().check(task)
        _check_puzzle(task, self, ["cube3"])
        import_extra("kociemba", "kociemba", "solver=kociemba")

    def moves_from(self, task: Puzzle, start: list[int], budget: Budget) -> list[int]:
        import kociemba

        turns = kociemba.solve("".join(FACES[colour] for colour in start)).split()
        quarters = [turn.rstrip("2") for turn in turns for _ in range(1 + turn.endswith("2"))]
        return list(map(task.rules.move_names.index, quarters))


@dataclass
class ManhattanBeam(AnyBeam):
    """The beam of `solver=beam`, which ranks each child by the estimate that IDA* uses."""

    task_name = "puzzle"

    @property
    def label(self) -> str:
        return "manhattan_beam"

    def check(self, task: Task) -> None:
        super().check(task)
        _check_puzzle(task, self, list(TILES))

    def ranking(self, context: Context[Puzzle], batch: Batch) -> Ranking:
        from openlm.tasks.puzzle import estimate  # Numba is slow to import

        rules = cast(Tiles, context.task.rules)
        tables = estimate.tables_of(rules)

        def rank(
            instances: object, state: object, memory: Memory, merit: Tensor, owner: Tensor
        ) -> tuple[Tensor, Memory]:
            assert isinstance(state, State)
            positions = state.positions.cpu().contiguous().numpy()
            estimates = np.empty((len(positions), len(rules.move_names)), np.float32)
            codes = np.empty(2 * rules.side, np.int32)
            estimate.estimate_children(tables, positions, codes, estimates)
            available = rules.without_undoing(rules.legal(state.positions), state.last_move)
            merits = -torch.from_numpy(estimates).to(merit.device)
            return merits.masked_fill(~available, -math.inf), None

        return rank
