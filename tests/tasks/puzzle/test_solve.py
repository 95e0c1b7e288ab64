"""Solving puzzles from files and from Python, with the policies and the hand-made solvers."""

import io
import json
import random
import sys
from pathlib import Path

import pytest

import openlm as api
from openlm.runs import finding
from openlm.tasks.puzzle.task import Puzzle
from tests.helpers import read_json
from tests.tasks.puzzle.test_rules import BLANK_LAST, CUBE, PANCAKES, facelets

TILES = "1 5 2 3 4 6 0 7 8 9 10 11 12 13 14 15"
SOLVED = " ".join(map(str, range(16)))
CUBE_AFTER_TURNS = facelets(CUBE.parse("R U2 F'"))


def solve(openlm, text, *flags):
    Path("starts").write_bytes(text if isinstance(text, bytes) else text.encode())
    return openlm("solve", "starts", *flags)


@pytest.mark.parametrize(
    "text",
    [
        TILES,
        f"# mine\r\n\r\n  {TILES}  # easy\r\n".encode("utf-16"),
        "\ufeff" + TILES.replace(" ", ","),
        TILES.replace(" ", ";") + ";;\n;;;\n",
        TILES.replace(" ", "\t"),
        " ".join(f"{int(tile):.18e}" for tile in TILES.split()),
        TILES.replace(" ", ".0,"),
        str(list(map(int, TILES.split()))),
        "01 05 02 03 / 04 06 00 07 / 08 09 10 11 / 12 13 14 15",
    ],
)
def test_tiles_are_read_however_they_are_typed(openlm, text):
    (line,) = solve(openlm, text, "--width=8").ok().lines
    assert (line["moves"], line["length"], line["status"]) == (["L", "U", "L"], 3, "solved")


@pytest.mark.parametrize(
    "text",
    [
        "R U2 F'",
        "R, U2', F\u2019",
        "R U U F F F\r\n",
        CUBE_AFTER_TURNS,
        " ".join(CUBE_AFTER_TURNS),
        CUBE_AFTER_TURNS.translate(str.maketrans("URFDLB", "wrgyob")),
        " ".join(CUBE_AFTER_TURNS[at : at + 9] for at in range(0, 54, 9)),
    ],
)
def test_a_cube_is_a_scramble_or_its_facelets(openlm, text):
    (line,) = solve(openlm, text, "--width=16").ok().lines
    assert line["moves"] in (["F", "U", "U", "R'"], ["F", "U'", "U'", "R'"])


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (f"{TILES}\n1 2 3\n", ["line 2", "16 tiles"]),
        (TILES.replace("15", "14"), ["line 1", "tile 15 is missing"]),
        (TILES.replace("15", "16"), ["line 1", "'16' is no tile"]),
        (f"{TILES}\n{TILES}.5", ["line 2", "'15.5' is no tile"]),
        (f"{TILES}\n#REF!{TILES[1:]}", ["line 2", "'#REF!' is no tile"]),
        ("R U\nR Q2\n", ["line 2", "'Q2' is no turn"]),
        ("R U\n[R, U]\n", ["line 2", "commutator"]),
        ("R U\nr u\n", ["line 2", "capitals"]),
        (f"R\n{CUBE_AFTER_TURNS[1:]}", ["line 2", "54 facelets", "53"]),
        (" ".join("U" * 10 + facelets(CUBE.goal)[10:]), ["line 1", "'U' has 10"]),
        ("U" * 10 + facelets(CUBE.goal)[10:], ["line 1", "'U' has 10"]),
    ],
)
def test_a_malformed_start_is_refused_with_its_line_before_any_work(openlm, text, parts):
    result = solve(openlm, text)
    result.refused(*parts)
    assert not result.out


@pytest.mark.parametrize("puzzle", ["tiles15", "cube2", "cube3", PANCAKES])
def test_any_line_is_a_start_or_a_clear_error(puzzle):
    rules, rng = Puzzle(puzzle).rules, random.Random(0)
    names = getattr(rules, "value_names", range(16))
    refused = 0
    for _ in range(200):
        words = [str(names[value]) for value in rng.sample(rules.goal, len(rules.goal))]
        words[rng.randrange(len(words))] += rng.choice(["", "", "'", "2", "\u0663", "-", " 1"])
        try:
            start = rules.parse(rng.choice(["", " "]).join(words))
        except api.InputError:
            refused += 1
            continue
        assert sorted(start) == sorted(rules.goal)
        assert isinstance(rules.obstacle(start), str | None)
    assert 0 < refused < 200


@pytest.mark.parametrize("solver", ["beam", "policy", "ida", "manhattan_beam"])
def test_a_solved_start_takes_no_moves_and_a_hopeless_one_no_search(openlm, solver):
    swapped = SOLVED.replace("14 15", "15 14")
    result = solve(openlm, f"{SOLVED}\n{swapped}\n{TILES}\n", "--solver", solver)
    assert result.code == 1
    assert [(line["id"], line["status"], line["length"]) for line in result.lines] == [
        ("starts:1", "solved", 0),
        ("starts:2", "unsatisfiable", None),
        ("starts:3", "solved", 3),
    ]
    assert "parity" in result.lines[1]["reason"]


def test_the_bundled_policy_serves_any_goal_with_the_blank_in_a_corner(openlm):
    start = "1 2 3 4 5 6 7 8 9 10 0 12 13 14 11 15"
    assert solve(openlm, start, "--goal", str(BLANK_LAST)).ok().lines[0]["moves"] == ["D", "R"]
    solve(openlm, start, "--goal", start).refused("train a policy with this task.goal")
    assert solve(openlm, start, "--goal", start, "--solver=ida").ok().lines[0]["length"] == 0


def test_a_scramble_on_standard_input_gets_a_picture(openlm, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"R U F\n")))
    (line,) = openlm("solve", "-", "--picture=cube.png").ok().lines
    assert line["moves"] == ["F'", "U'", "R'"]
    assert Path("cube.png").read_bytes().startswith(b"\x89PNG")


def test_the_flags_must_fit_together(openlm):
    solve(openlm, "R U", "--solver=ida").refused("tiles15 or tiles24")
    solve(openlm, "R U", "--puzzle=cube2").refused("bundled for tiles15, tiles24 and cube3")
    solve(openlm, "R U", "--puzzle=cube4").refused("cube3, or a JSON file")
    solve(openlm, "R U", "--solver=policy", "--width=4").refused("--width is for a beam")
    solve(openlm, "R U", "--max-flips=4").refused("--max-flips is not for task=puzzle")
    tiles = finding.locate("bundled", "tiles15")
    solve(openlm, "R U", "--puzzle=cube3", "--ckpt", tiles).refused("task.puzzle=tiles15")
    assert solve(openlm, "R U\nU F", "--task=coloring", "--max-flips=9").lines[0]["conflicts"] == 0


@pytest.mark.parametrize(("puzzle", "most"), [("tiles15", 60), ("tiles24", 135), ("cube3", 34)])
def test_a_bundled_policy_solves_random_starts(puzzle, most):
    assert finding.locate("bundled", puzzle).stat().st_size <= 2_000_000
    settings = {"task.puzzle": puzzle, "solver.width": 1024 if puzzle == "cube3" else 32}
    figures = api.evaluate("puzzle", solver="beam", length=1000, count=3, settings=settings)
    assert figures["test/solved_rate"] == 1
    assert figures["test/solution_length"] <= most


def test_the_hand_made_solvers_agree_with_an_exhaustive_beam():
    def lengths(solver, **settings):
        lines = api.predict("puzzle", solver=solver, length=13, count=12, settings=settings)
        return [line["length"] for line in lines]

    assert lengths("ida") == lengths("manhattan_beam", **{"solver.width": 2**15})
    assert None in lengths("ida", **{"solver.max_nodes": 5})
    assert None in lengths("ida", **{"task.max_moves": 5})


def test_kociembas_half_turns_count_twice(openlm):
    pytest.importorskip("kociemba")
    lines = solve(openlm, "R2\nR R'\nR U F' L2 B D", "--solver=kociemba").ok().lines
    assert [line["moves"] for line in lines[:2]] == [["R", "R"], []]


def test_a_users_puzzle_is_trained_and_travels_in_its_ckpt(openlm):
    Path("mine.json").write_text(Path(PANCAKES).read_text())
    small = "model.first_dim=64", "model.hidden_dim=32", "data.test_size=8", "data.val_size=8"
    run = "task=puzzle", "task.puzzle=mine.json", "trainer.max_steps=150", "logger=csv"
    openlm("train", *run, *small, "hydra.run.dir=outputs/run").ok()
    Path("mine.json").unlink()
    openlm("evaluate", "task=puzzle", "solver=beam", "data.test_size=8", "hydra.run.dir=e").ok()
    assert read_json("e/metrics.json")["test/solved_rate"] == 1
    flags = "--ckpt=outputs/run/checkpoints/last.ckpt", "--picture=p.svg"
    (line,) = solve(openlm, "3 2 1 4 5 6 7 8 9 10 11 12", *flags).ok().lines
    assert line["moves"] == ["flip3"]


@pytest.mark.cuda
@pytest.mark.parametrize("puzzle", ["tiles15", "cube3"])
def test_training_is_replayed_and_the_beam_runs_on_the_gpu(openlm, puzzle):
    small = "model.first_dim=8", "model.hidden_dim=8", "data.batch_size=2", "data.length=3"
    common = "task=puzzle", f"task.puzzle={puzzle}", "task.max_moves=6", "data.test_size=3"
    run = *common, *small, "trainer.max_steps=8", "data.val_size=2", "logger=csv"
    openlm("train", *run, "hydra.run.dir=outputs/run").ok()
    assert "replay" in read_json("outputs/run/run.json")["paths"]
    beam = "solver=beam", "solver.width=200", "data.test_length=2", "logger=csv"
    openlm("evaluate", *common, *beam, "hydra.run.dir=beam").ok()
    assert read_json("beam/run.json")["device"].startswith("cuda")
    assert read_json("beam/metrics.json")["test/solved_rate"] == 1


def test_python_takes_lists_and_a_beam_widens_until_it_has_a_solution(ticking_clock):
    hard = "R U2 F' L D B2 R' U F2 D' L2 B U' R2 F"
    starts = [["R", "U'"], list(CUBE_AFTER_TURNS), hard.split()]
    lines = api.predict("puzzle", starts[:2], solver="beam", settings={"task.puzzle": "cube3"})
    assert [line["length"] for line in lines] == [2, 4]
    (line,) = api.predict("puzzle", starts[2:], time_limit=9, settings={"task.puzzle": "cube3"})
    assert line["status"] == "solved"


@pytest.mark.parametrize(
    ("written", "by_faces"),
    [
        ("LD'B2R'U", "L D' B2 R' U"),
        ("L D\u02bc B2' R\u2019 U'2", "L D' B2 R' U2"),
        ("y L D' x B x' y'", "F D' U"),
        ("r U r' F", "L F L' F"),
        ("Rw Uw' Uw x'", "L"),
        ("M x E y S z'", "R L' U D' F' B"),
        ("M2 U M2 U2 M2 U M2", "R2 L2 D R2 L2 U2 R2 L2 D R2 L2"),
    ],
)
def test_a_scramble_is_read_as_cubers_write_it(openlm, written, by_faces):
    assert CUBE.parse(written) == CUBE.parse(by_faces)
    assert solve(openlm, written, "--solver=kociemba").ok().lines[0]["status"] == "solved"


def test_the_8_puzzle_needs_no_network(openlm):
    result = solve(openlm, "1 4 2 3 0 5 6 7 8").ok()
    assert result.lines[0]["moves"] == ["U", "L"]
    assert "0 1 2 3 4 5 6 7 8; --goal" in result.err


def test_a_start_that_is_meant_for_the_other_usual_goal_is_questioned(openlm):
    blank_last = " ".join(map(str, [*range(1, 25), 0]))
    solve(openlm, blank_last).refused("the goal 0 1 2", "--goal")
    assert solve(openlm, blank_last, "--goal", blank_last).ok().lines[0]["length"] == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"goal": ' + "[" * 10**5, "nest too deeply"),
        ('{"goal": [' + "9" * 5000 + "]}", "too long"),
        (json.dumps({"goal": [0, 1], "moves": dict.fromkeys(range(40_320), (1, 0))}), "255"),
    ],
    ids=["deep", "a long number", "many moves"],
)
def test_an_outsize_definition_is_refused(openlm, text, message):
    Path("puzzle.json").write_text(text)
    solve(openlm, "1 0", "--puzzle=puzzle.json").refused(message)


@pytest.mark.parametrize("first", ["sep=,", "Our starts" + "," * 15])
def test_a_spreadsheets_first_line_is_no_start(openlm, first):
    assert solve(openlm, f"{first}\n{TILES.replace(' ', ',')}\n").ok().lines[0]["id"] == "starts:2"
