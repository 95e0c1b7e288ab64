"""The names that a heading gives to an edge's two ends and to its weight."""

import re
from collections.abc import Sequence
from itertools import pairwise

from openlm.core.errors import InputError
from openlm.files.rows import NUMBER

NO_WEIGHTS = "none"  # as `task.weight_from`

_TAIL = "source|src|from|origin|tail|start"
_HEAD = "target|destination|dest|dst|to|head|end"
_NOT_A_VERTEX = {"time", "date", "year", "lat", "lon", "lng", "latitude", "longitude", "x", "y"}
_LENGTHS = {
    "weight",
    "cost",
    "length",
    "len",
    "distance",
    "dist",
    "km",
    "miles",
    "metres",
    "meters",
}
_OTHER_MEASURES = {"time", "duration", "minutes", "seconds", "hours", "toll", "price", "capacity"}
_NOT_WEIGHTS = {"id", "osmid", "index", "key", "label"}


def ends_in(heading: Sequence[str]) -> tuple[int, int] | None:
    """The columns of the tail and of the head, if the heading names each of them just once."""
    if any(map(NUMBER.fullmatch, heading)):
        return None
    tails, heads = _columns(heading, _TAIL, "1a"), _columns(heading, _HEAD, "2b")
    if len(tails) == len(heads) == 1:
        return tails[0], heads[0]
    # Words that are run together count if they end alike, as fromcity and tocity do.
    for at, pair in enumerate(pairwise(heading)):
        if re.fullmatch(rf"(?:{_TAIL})(\w+) (?:{_HEAD})\1", " ".join(pair), re.IGNORECASE):
            return at, at + 1
    is_weight_third = len(heading) == 3 and column_named(heading, "weight", "cost", "w") == 2
    return (0, 1) if is_weight_third else None


def weight_in(names: Sequence[str]) -> int | None:
    """The one called so, or else a length, unless a time or a price could as well be meant."""
    if (named := column_named(names, "weight", "weights", "cost", "w")) is not None:
        return named
    measures = [at for at, name in enumerate(names) if _words(name) & (_LENGTHS | _OTHER_MEASURES)]
    is_length = len(measures) == 1 and _words(names[measures[0]]) <= _LENGTHS | {"m", "in", "edge"}
    return measures[0] if is_length else None


def choose_weight(names: Sequence[str], numeric: Sequence[str], wanted: str | None) -> str | None:
    """Which of an edge's columns or attributes is its weight. Those of `numeric` hold numbers."""
    if wanted == NO_WEIGHTS:
        return None
    at = weight_in(names) if wanted is None else column_named(names, wanted)
    if at is not None:
        return names[at]
    if wanted is not None:
        has = f"; the edges have {', '.join(names)[:200]}" if names else ""
        raise InputError(f"no column or attribute is called {wanted!r}{has}")
    if others := [name[:40] for name in numeric if not _words(name) & _NOT_WEIGHTS]:
        raise InputError(
            f"is {' or '.join(map(repr, others[:8]))} the weight? Name the weight with "
            f"--weight-from (task.weight_from), or give it {NO_WEIGHTS} to count each edge as 1"
        )
    return None


def column_named(heading: Sequence[str], *names: str) -> int | None:
    """That of the first of the names that is there, in any letter case."""
    folded = [cell.casefold() for cell in heading]
    return next(
        (folded.index(name.casefold()) for name in names if name.casefold() in folded), None
    )


def _columns(heading: Sequence[str], role: str, numbers: str) -> list[int]:
    """Whole words count: `to`, `to_id` and `ToNodeId` name a head, and `toll` does not."""
    plain, longer = [], []
    for column, cell in enumerate(heading):
        words = _in_words(cell)
        alone = rf"({role})(s|id|node|nodeid|vertex|point|name)?|(node|vertex|id)[{numbers}]"
        if re.fullmatch(alone, "".join(words)):
            plain.append(column)
        elif words and re.fullmatch(role, words[0]) and _NOT_A_VERTEX.isdisjoint(words):
            longer.append(column)
    return plain or longer


def _in_words(cell: str) -> list[str]:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", cell).lower().split()


def _words(cell: str) -> set[str]:
    return set(_in_words(cell))
