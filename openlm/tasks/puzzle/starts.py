"""Files of starts, with one on each line."""

import logging
import re
from collections.abc import Iterable, Iterator

from openlm.core.errors import InputError
from openlm.files.sources import Source
from openlm.tasks.puzzle.definitions import TILES
from openlm.tasks.puzzle.notation import is_scramble
from openlm.tasks.puzzle.rules import Rules, as_whole, words_of
from openlm.tasks.puzzle.tiles import Tiles

log = logging.getLogger(__name__)

# A spreadsheet's error, such as #DIV/0! or #N/A, is a malformed value and begins no comment.
_COMMENT = re.compile(r"#(?!(DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!)).*")


def read_starts(rules: Rules, source: Source) -> dict[int, tuple[int, ...]]:
    """The starts by their lines' numbers. All are checked before any is solved."""
    starts = {}
    for number, text in _content(source.checked_lines()):
        try:
            starts[number] = rules.parse(text)
        except InputError as error:
            source.refuse(number, str(error))
    return starts


def question_usual_goal(rules: Tiles, starts: list[tuple[int, ...]], name: str) -> None:
    """The blank comes first or last by custom, and on an odd board a start can reach both."""
    other = Tiles(rules.side, (*rules.goal[1:], 0))
    goal, blank_last = (" ".join(map(str, one.goal)) for one in (rules, other))
    is_for_other = (3 * other.distance(one) < rules.distance(one) for one in starts)
    if rules.side % 2 and starts and all(is_for_other):
        raise InputError(
            f"{name} is far from the goal {goal}, and near the one with the blank last. Say which "
            f'is meant, as with --goal (task.goal) "{blank_last}"'
        )
    log.info("The goal is %s; --goal (task.goal) names another", goal)


def built_in_puzzle_of(lines: Iterable[tuple[int, str]]) -> str | None:
    """Tiles are told by their number, and a 3x3x3 cube by its notation, from the first start."""
    words = words_of(next(_content(lines), (0, ""))[1][:10_000])
    if not words:
        return None
    for name, side in TILES.items():
        if len(words) == side * side and all(as_whole(word).isdecimal() for word in words):
            return name
    letters = "".join(words)
    is_facelets = len(letters) == 54 and letters.isalpha() and len(set(letters)) <= 6
    return "cube3" if is_facelets or is_scramble(words) else None


def _content(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    for number, line in lines:
        is_title = number == 1 and re.fullmatch(r"sep=.|[^\W\d][^,;]* [a-z]{3}[^,;]*[,;]{8,}", line)
        if not is_title and words_of(text := _COMMENT.sub("", line)):
            yield number, text
