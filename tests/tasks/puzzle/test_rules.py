"""The puzzles' moves, walks, verifier and reachability."""

import itertools
import json
import random

import pytest
import torch

import openlm as api
from openlm.tasks.puzzle.cube import FACES
from openlm.tasks.puzzle.task import Puzzle
from openlm.tasks.puzzle.verifier import Solutions
from tests.helpers import DATA, ROOT, needs_data, noise_for

PANCAKES = str(ROOT / "examples/pancakes.json")
RING = {"goal": ["a", "a", "b", "c"], "moves": {"turn": [1, 2, 3, 0], "swap": [1, 0, 2, 3]}}
BLANK_LAST = (*range(1, 16), 0)
TASKS = [
    *map(Puzzle, ("tiles15", "tiles24", "cube2", "cube3", PANCAKES, RING)),
    Puzzle(goal=BLANK_LAST),
]
CUBE = Puzzle("cube3").rules


def facelets(position):
    return "".join(FACES[colour] for colour in position)


@pytest.mark.parametrize("task", TASKS)
def test_a_puzzle_passes_the_check(task):
    api.check_task(Puzzle(task.puzzle, task.goal, max_moves=6), 3)


@pytest.mark.parametrize("task", TASKS)
def test_the_way_back_along_a_walk_is_a_solution(task):
    starts = task.generate(noise_for(20), 16, 0)
    walks = starts.walks
    assert walks.distances.tolist() == [list(range(1, 17))] * 20
    assert torch.equal(walks.positions[:, -1], starts.positions)
    way_back = walks.moves.flip(1).byte()
    assert task.verify(starts, Solutions(way_back, torch.full((20,), 16))).solved.all()
    assert not any(task.rules.obstacle(start) for start in starts.positions.tolist())
    undoing = torch.tensor(task.rules.undoing)
    assert (undoing[walks.moves[:, :-1]] != walks.moves[:, 1:]).all()


def test_a_long_walk_keeps_positions_from_all_of_its_length():
    task = Puzzle("cube3")
    long, short = (task.generate(noise_for(300), n, 0).walks for n in (48, 16))
    assert set(long.distances.flatten().tolist()) == set(range(1, 49))
    rows, kept = (long.distances <= 16).nonzero().T
    same = rows, long.distances[rows, kept] - 1
    assert torch.equal(long.positions[rows, kept], short.positions[same])
    assert torch.equal(long.moves[rows, kept], short.moves[same])


def test_the_verifier_refuses_a_move_off_the_board_and_a_wrong_end():
    task = Puzzle()
    start = task.adopt([1, 0, *range(2, 16)])
    starts = task.collate([api.tasks.Record(0, 1, start)], torch.device("cpu"))

    def is_solution(names):
        moves = [task.rules.move_names.index(name) if name in "UDLR" else 9 for name in names]
        answer = Solutions(
            torch.tensor([[*moves, 0]], dtype=torch.uint8), torch.tensor([len(moves)])
        )
        return bool(task.verify(starts, answer).solved)

    verdicts = {names: is_solution(names) for names in ("L", "DUL", "UL", "UDL", "R", "", "XL")}
    assert [names for names, verdict in verdicts.items() if verdict] == ["L", "DUL"]


def test_a_mirrored_and_renamed_goal_looks_the_same_to_the_policy():
    usual, other = Puzzle(), Puzzle(goal=BLANK_LAST)
    positions = usual.generate(noise_for(9), 30, 0).positions
    mirrored = (16 - positions.flip(1)) % 16
    assert torch.equal(usual.rules.encode(positions), other.rules.encode(mirrored))
    assert torch.equal(usual.rules.legal(positions), other.rules.legal(mirrored))


def test_the_cube_turns_as_a_real_one():
    assert facelets(CUBE.parse("R")) == "UUFUUFUUFRRRRRRRRRFFDFFDFFDDDBDDBDDBLLLLLLLLLUBBUBBUBB"
    assert CUBE.parse("R U R' U' " * 6) == CUBE.parse("R U " * 105) == CUBE.goal
    assert CUBE.parse("R U " * 35) != CUBE.goal


def test_kociembas_program_agrees_on_which_cubes_can_be_solved():
    kociemba = pytest.importorskip("kociemba")
    rng = random.Random(0)
    verdicts = set()
    for _ in range(40):
        position = list(CUBE.parse("R U F' L2 B D"))
        for _ in range(rng.randint(1, 2)):  # turn a piece, or swap two
            one, other = rng.sample(rng.choice([CUBE.corners, CUBE.edges]), 2)
            sources = [*one[1:], one[0], *other] if rng.random() < 0.5 else other + one
            for place, colour in zip(one + other, [position[at] for at in sources], strict=True):
                position[place] = colour
        try:
            is_solvable = bool(kociemba.solve(facelets(position)))
        except ValueError:
            is_solvable = False
        assert (CUBE.obstacle(position) is None) == is_solvable
        verdicts.add(CUBE.obstacle(position))
    assert verdicts == {None, "a corner is twisted", "an edge is flipped", "two pieces are swapped"}


def test_a_small_cube_may_be_held_in_any_way():
    rules = Puzzle("cube2").rules
    assert rules.parse("R L'") == rules.parse("U D'") == rules.goal
    assert rules.obstacle(rules.parse("L D B2 R")) is None
    assert rules.parse("L") == rules.parse("R")


@pytest.mark.parametrize(
    "moves",
    [{"a": [1, 2, 0, 3, 4], "b": [0, 1, 3, 4, 2]}, {"a": [1, 0, 2, 3, 4], "b": [0, 1, 3, 4, 2]}],
)
def test_a_users_puzzle_knows_what_it_can_reach(moves):
    rules = Puzzle({"goal": list(range(5)), "moves": moves}).rules
    reached = {rules.goal}
    for _ in range(20):
        reached |= {tuple(one[at] for at in move) for one in reached for move in moves.values()}
    everything = itertools.permutations(range(5))
    assert {one for one in everything if rules.obstacle(one) is None} == reached


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"goal": [0, 1]}', "two keys"),
        ('{"goal": [0, 1], "moves": {"a": [1, 1]}}', "each of 0 to 1 once"),
        ('{"goal": [0, 1], "moves": {"a": [1, 0], "a": [0, 1]}}', "'a' twice"),
        ('{"goal": [0, "a b"], "moves": {"a": [1, 0]}}', "one word"),
        ('{"goal": [0, 1],\n"moves": }', "line 2"),
    ],
)
def test_a_bad_definition_is_refused(tmp_path, text, message):
    (tmp_path / "mine.json").write_text(text)
    with pytest.raises(api.InputError, match=message):
        Puzzle(str(tmp_path / "mine.json"))


def test_a_definition_is_the_same_however_it_is_saved(tmp_path):
    (tmp_path / "ring.json").write_text(json.dumps(RING, indent=2), "utf-16", newline="\r\n")
    assert Puzzle(str(tmp_path / "ring.json")) == Puzzle(RING)


@needs_data
def test_ida_finds_the_published_optima_of_some_of_korfs_starts():
    starts, optima = (
        (DATA / f"puzzles/tiles15.{suffix}").read_text().splitlines()
        for suffix in ("txt", "optimal")
    )
    easy = (11, 41, 54, 78, 93)
    lines = api.predict("puzzle", [starts[n] for n in easy], solver="ida")
    assert [line["length"] for line in lines] == [int(optima[n]) for n in easy]
