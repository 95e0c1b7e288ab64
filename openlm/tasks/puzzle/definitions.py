"""From the setting `task.puzzle` to a puzzle's rules."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from openlm.core.errors import InputError
from openlm.files.sources import read_text
from openlm.tasks.puzzle.cube import Cube
from openlm.tasks.puzzle.permutations import Permutations
from openlm.tasks.puzzle.rules import Rules, words_of
from openlm.tasks.puzzle.tiles import Tiles

TILES = {"tiles8": 3, "tiles15": 4, "tiles24": 5}  # by the length of a side
CUBES = {"cube2": 2, "cube3": 3}
_MOST = 255  # places, and moves, so that each fits in a byte


def settled(puzzle: object) -> str:
    """A built-in name, or a user's definition as JSON text, which a ckpt then holds whole."""
    if isinstance(puzzle, Mapping):
        return _checked(puzzle, "task.puzzle")
    text = str(puzzle)
    if text in TILES or text in CUBES:
        return text
    name = "task.puzzle"
    if not text.startswith("{"):
        if not Path(text).expanduser().is_file():
            known = ", ".join([*TILES, *CUBES])
            raise InputError(f"the puzzle must be one of {known}, or a JSON file, not {text!r}")
        name, text = text, read_text(text)
    try:
        definition = json.loads(text, object_pairs_hook=_without_repeats, parse_float=_number)
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {error.lineno}: this is not JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{name}: a number is too long, or brackets nest too deeply") from None
    return _checked(definition, name)


def settled_goal(puzzle: str, goal: object) -> tuple[int, ...] | None:
    if goal is None:
        return None
    if puzzle not in TILES:
        raise InputError("task.goal is for sliding tiles: other puzzles have their own")
    try:
        return Tiles(TILES[puzzle]).parse(str(goal))
    except InputError as error:
        raise InputError(f"the goal of {puzzle} is written as a start is: {error}") from None


@lru_cache(maxsize=16)
def rules_of(puzzle: str, goal: tuple[int, ...] | None) -> Rules:
    """Both arguments are settled."""
    if puzzle in TILES:
        return Tiles(TILES[puzzle], goal)
    if puzzle in CUBES:
        return Cube(CUBES[puzzle])
    definition = json.loads(puzzle)
    return Permutations(definition["goal"], definition["moves"])


def _number(text: str) -> float:
    return int(float(text)) if float(text).is_integer() else float(text)


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise InputError(f"the puzzle's definition has {name!r} twice")
    return dict(pairs)


def _checked(definition: object, name: str) -> str:
    if not isinstance(definition, Mapping) or set(definition) != {"goal", "moves"}:
        raise InputError(f'{name} must be an object with the two keys "goal" and "moves"')
    goal, moves = definition["goal"], definition["moves"]
    if not (_is_list(goal) and 2 <= len(goal) <= _MOST):
        raise InputError(f"{name}: the goal must be a list of 2 to {_MOST} values")
    for value in goal:
        if type(value) not in (int, str) or words_of(str(value).strip("'")) != [str(value)]:
            raise InputError(f"{name}: a value must be a whole number or one word, not {value!r}")
    if not (isinstance(moves, Mapping) and 1 <= len(moves) <= _MOST):
        raise InputError(f"{name}: the moves must be an object of 1 to {_MOST} permutations")
    for move, places in moves.items():
        is_numbers = _is_list(places) and all(type(place) is int for place in places)
        if not is_numbers or sorted(places) != list(range(len(goal))):
            raise InputError(
                f"{name}: the move {move!r} must list each of 0 to {len(goal) - 1} once"
            )
    plain = {"goal": list(map(str, goal)), "moves": {str(k): list(x) for k, x in moves.items()}}
    return json.dumps(plain, separators=(",", ":"))


def _is_list(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)
