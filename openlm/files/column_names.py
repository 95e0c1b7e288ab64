"""The names that a heading gives to an edge's two ends and to its weight."""

import re
from collections.abc import Sequence
from itertools import pairwise

from openlm.files.rows import NUMBER

_TAIL = "source|src|from|origin|tail|start"
_HEAD = "target|destination|dest|dst|to|head|end"
_NOT_A_VERTEX = {"time", "date", "year", "lat", "lon", "lng", "latitude", "longitude", "x", "y"}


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
    return (0, 1) if len(heading) == 3 and weight_in(heading) == 2 else None


def weight_in(heading: Sequence[str]) -> int | None:
    return column_named(heading, "weight", "cost", "w")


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
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", cell).lower().split()
        alone = rf"({role})(s|id|node|nodeid|vertex|point|name)?|(node|vertex|id)[{numbers}]"
        if re.fullmatch(alone, "".join(words)):
            plain.append(column)
        elif words and re.fullmatch(role, words[0]) and _NOT_A_VERTEX.isdisjoint(words):
            longer.append(column)
    return plain or longer
