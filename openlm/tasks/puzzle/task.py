"""Puzzles behind the task interface."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

import torch
from torch import Tensor

from openlm.core.abilities import BeamHints, FileFormat, Picture, Teacher, Variants
from openlm.core.errors import InputError, check_int
from openlm.core.noise import Noise
from openlm.core.observation import Observation
from openlm.core.problem import Line, Problem, Record
from openlm.core.settings import Setting, check_settings
from openlm.core.task import Task
from openlm.files.sources import Source
from openlm.problems.built_in import BUILT_IN
from openlm.tasks.puzzle import definitions, verifier
from openlm.tasks.puzzle.rules import Rules
from openlm.tasks.puzzle.starts import built_in_puzzle_of, question_usual_goal, read_starts
from openlm.tasks.puzzle.tiles import Tiles
from openlm.tasks.puzzle.verifier import Solutions, Verdicts
from openlm.tasks.puzzle.walks import KEPT_PER_WALK, Walks, WayBack, walk

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from torchmetrics import Metric


@dataclass(frozen=True)
class Starts:
    positions: Tensor  # uint8 [rows, places]
    is_hopeless: Tensor  # bool [rows]: whether it is proved that the goal cannot be reached
    walks: Walks | None = None  # that generated them; only the teacher reads these


@dataclass(frozen=True)
class State:
    """A beam takes two states for the same if their positions are."""

    positions: Tensor  # uint8 [rows, places]
    moves: Tensor = field(compare=False)  # uint8 [rows, the step limit]
    lengths: Tensor = field(compare=False)  # int64 [rows]
    last_move: Tensor = field(compare=False)  # int64 [rows]; -1 before the first


@dataclass(frozen=True)
class Puzzle(
    Task[Starts, State], Teacher[Starts], FileFormat[Starts], Picture[Starts], BeamHints, Variants
):
    """`length` is that of the random walk which makes an instance. 0 is the puzzle's own."""

    puzzle: Annotated[
        str,
        Setting(
            "tiles8, tiles15, tiles24, cube2, cube3, or a JSON file with a goal and its moves.",
            shapes_policy=True,
        ),
    ] = "tiles15"
    goal: Annotated[
        tuple[int, ...] | None,
        Setting("The tiles of the goal, row by row. null has the blank first, and then 1, 2, ..."),
    ] = None
    max_moves: Annotated[
        int | None,
        Setting(
            "The moves after which a solver gives up. null suits the puzzle.", low=1, high=10**4
        ),
    ] = None

    name = "puzzle"
    formats, file_suffixes = BUILT_IN[name].formats, BUILT_IN[name].suffixes
    batch_budget = 2**24
    batches_at_once = 64
    ignores_padding = True
    first_solution_is_best = True
    beam_by_default = True
    variant_field = "puzzle"

    def __post_init__(self) -> None:
        check_settings(self, "task")
        object.__setattr__(self, "puzzle", definitions.settled(self.puzzle))
        object.__setattr__(self, "goal", definitions.settled_goal(self.puzzle, self.goal))

    @property
    def rules(self) -> Rules:
        return definitions.rules_of(self.puzzle, self.goal)

    @property
    def network_shape(self) -> tuple[int, int]:
        return self.rules.features, len(self.rules.move_names)

    @property
    def uses_density(self) -> bool:
        return False

    @property
    def beam_value_weight(self) -> float:
        return self.rules.value_weight

    @property
    def bundled_ckpt_name(self) -> str:
        if self.puzzle not in ("tiles15", "tiles24", "cube3"):
            raise InputError(
                "policies are bundled for tiles15, tiles24 and cube3 only: train one for this "
                "puzzle with task=puzzle task.puzzle=..., and name its ckpt"
            )
        return self.puzzle

    def check_policy_from(self, trained: Problem) -> None:
        own, other = self.rules, getattr(trained, "rules", None)
        if not (isinstance(own, Tiles) and isinstance(other, Tiles)):
            return
        if own.mirrored_homes[0] != other.mirrored_homes[0]:
            raise InputError(
                "the policy learned a goal with the blank elsewhere, and no mirror image of it "
                "gives this one: train a policy with this task.goal"
            )

    def check_size(self, length: int, density: float, prefix: str) -> None:
        check_int(f"{prefix}length (the moves of a random walk)", length, 0, 10**6)

    def size(self, length: int, density: float) -> int:
        return KEPT_PER_WALK * len(self.rules.goal) + self.rules.features

    def generate(self, noise: Noise, length: int, density: float) -> Starts:
        positions, walks = walk(self.rules, noise, length or self.rules.walk_length)
        return Starts(positions, torch.zeros_like(noise.keys, dtype=torch.bool), walks)

    def select(self, instances: Starts, rows: Tensor) -> Starts:
        return Starts(instances.positions.index_select(0, rows), instances.is_hopeless[rows])

    def demonstrate(self, instances: Starts) -> WayBack:
        if instances.walks is None:
            raise InputError(
                "a puzzle is taught by random walks, which a file of starts does not have: leave "
                "out data.train_path, or use objective=reinforce"
            )
        return WayBack(self.rules, instances.walks)

    def start(self, instances: Starts, noise: Noise) -> State:
        positions = instances.positions
        moves = positions.new_zeros(len(positions), self.step_limit(instances))
        lengths = torch.zeros_like(noise.keys)
        return State(positions, moves, lengths, lengths - 1)

    def observe(self, instances: Starts, state: State) -> Observation:
        rules = self.rules
        available = rules.without_undoing(rules.legal(state.positions), state.last_move)
        return Observation(rules.encode(state.positions), available)

    def apply(self, instances: Starts, state: State, operator: Tensor) -> State:
        running = self.running(instances, state)
        moved = self.rules.apply(state.positions, operator)
        column = state.lengths.clamp(max=state.moves.shape[1] - 1)[:, None]
        return State(
            torch.where(running[:, None], moved, state.positions),
            state.moves.scatter_(1, column, operator[:, None].byte()),
            state.lengths + running,
            operator,
        )

    def running(self, instances: Starts, state: State) -> Tensor:
        return ~(instances.is_hopeless | self.rules.is_goal(state.positions))

    def step_limit(self, instances: Starts) -> int:
        return self.max_moves or self.rules.most_moves

    def answers(self, instances: Starts, state: State) -> Solutions:
        return Solutions(state.moves, state.lengths)

    def verify(self, instances: Starts, answers: Solutions) -> Verdicts:
        return verifier.verify(self.rules, instances.positions, answers)

    def reward(self, instances: Starts, state: State) -> Tensor:
        """From 2 for no moves down to 1 for the most that are allowed, and 0 if unsolved."""
        shortness = 2 - state.lengths / self.step_limit(instances)
        return self.rules.is_goal(state.positions) * shortness

    def metrics(self) -> dict[str, "Metric"]:
        from openlm.tasks.puzzle.metrics import SolutionLength  # torchmetrics is slow to import

        return super().metrics() | {"solution_length": SolutionLength()}

    def predictions(
        self, instances: Starts, answers: Solutions, verdicts: Verdicts
    ) -> Iterator[Line]:
        is_hopeless = instances.is_hopeless.tolist()
        for row, solved in enumerate(verdicts.solved.tolist()):
            if solved:
                moves = answers.moves[row, : answers.lengths[row]].tolist()
                names = [self.rules.move_names[move] for move in moves]
                yield {"moves": names, "length": len(names), "status": "solved"}
            elif is_hopeless[row]:
                reason = self.rules.obstacle(instances.positions[row].tolist())
                yield {"moves": None, "length": None, "status": "unsatisfiable", "reason": reason}
            else:
                yield {"moves": None, "length": None, "status": "gave_up"}

    @classmethod
    def variant_of(cls, lines: Iterable[tuple[int, str]]) -> str | None:
        return built_in_puzzle_of(lines)

    @classmethod
    def solver_for_variant(cls, variant: str | None) -> str | None:
        return "ida" if variant == "tiles8" else None

    def parse(self, source: Source) -> Iterator[Record]:
        starts = read_starts(self.rules, source)
        if isinstance(self.rules, Tiles) and self.goal is None:
            question_usual_goal(self.rules, list(starts.values()), source.name)
        for line, start in starts.items():
            yield Record(f"{source.id}:{line}", self.size(0, 0), start)

    def adopt(self, value: object) -> tuple[int, ...]:
        """A start as a line of text, a list or an array."""
        value = value.tolist() if hasattr(value, "tolist") else value
        if not isinstance(value, str | list | tuple):
            raise InputError(f"give a list of starts, each a text or a list, not {value!r}")
        return self.rules.parse(value if isinstance(value, str) else " ".join(map(str, value)))

    def collate(self, records: Sequence[Record], device: torch.device) -> Starts:
        starts = [record.data for record in records]
        is_hopeless = [self.rules.obstacle(start) is not None for start in starts]
        return Starts(
            torch.tensor(starts, dtype=torch.uint8, device=device),
            torch.tensor(is_hopeless, device=device),
        )

    def draw(self, instances: Starts, answers: Solutions) -> "Figure":
        from openlm.tasks.puzzle.picture import draw_solution  # matplotlib is slow to import

        moves = answers.moves[0, : answers.lengths[0]].tolist()
        return draw_solution(self.rules, instances.positions[0].tolist(), moves)
