"""Scrambles as cubers write them."""

import re
from typing import NamedTuple

from openlm.core.errors import InputError

# Word processors and phones change the prime.
_TURN = re.compile("([URFDLB]w|[URFDLBurfdlbMESxyz])(2?)(['`\u2018\u2019\u2032\u00b4\u02bc]?)(2?)")
_SLICES = {"M": "L", "E": "D", "S": "F"}  # each turns as this face does
_ROTATIONS = {"x": "R", "y": "U", "z": "F"}


class Turn(NamedTuple):
    face: str
    layers: tuple[int, ...]  # 1 is the face itself, 0 the middle, and -1 the opposite face
    quarters: int  # clockwise


def turns_in(words: list[str]) -> list[Turn]:
    """Turns may stand apart or be joined."""
    for word in words:
        if _TURN.sub("", word):
            raise InputError(f"{word[:20]!r} is no turn: write them as R U2 F' Rw M x")
    found = [turn for word in words for turn in _TURN.findall(word)]
    if found and all(name in "urfdlb" for name, *_ in found):
        raise InputError(
            "small letters alone could be faces or wide turns: write R in capitals for a face, and "
            "Rw for two layers"
        )
    return [
        _turn(name, 2 if two or late_two else 3 if prime else 1)
        for name, two, prime, late_two in found
    ]


def is_scramble(words: list[str]) -> bool:
    """Without a capital, it is likelier to be a row of names."""
    return not any(_TURN.sub("", word) for word in words) and not "".join(words).islower()


def _turn(name: str, quarters: int) -> Turn:
    if name in _SLICES:
        return Turn(_SLICES[name], (0,), quarters)
    if name in _ROTATIONS:
        return Turn(_ROTATIONS[name], (1, 0, -1), quarters)
    return Turn(name[0].upper(), (1,) if name.isupper() else (1, 0), quarters)
