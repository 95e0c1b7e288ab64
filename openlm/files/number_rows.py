"""Reading text that holds only numbers, a chunk at a time. Anything unusual is left to others."""

import numpy as np
from numpy.typing import NDArray

from openlm.files.sources import Source

Numbers = NDArray[np.float64]  # [rows, columns]

_EXACT = 2**53  # up to which a float holds every whole number


def parse_numbers(text: str, separator: str = " ") -> Numbers | None:
    """None unless all lines have equally many plain numbers. 007 is not one: it may be a name."""
    spaced = b" " + text.encode(errors="replace").translate(
        bytes.maketrans(b"\t\n" + separator.encode(), b"   ")
    )
    if not spaced.strip() or spaced.translate(None, b"0123456789.- "):
        return None
    codes = np.frombuffer(spaced, np.uint8)
    if ((codes[:-2] == ord(" ")) & (codes[1:-1] == ord("0")) & (codes[2:] >= ord("0"))).any():
        return None
    try:
        delimiter = None if separator.isspace() else separator
        numbers = np.loadtxt(text.splitlines(), delimiter=delimiter, comments=None, ndmin=2)
    except ValueError:
        return None
    return numbers if (abs(numbers) < _EXACT).all() else None


def numbers_from(source: Source, first_line: int, separator: str, columns: int) -> Numbers | None:
    """All of a file from one line on, if each line has that many plain numbers."""
    parts = []
    for line, chunk in source.chunks():
        skipped = max(0, first_line - line)
        text = "".join(chunk.split("\n", skipped)[skipped:])
        if text.strip():
            numbers = parse_numbers(text, separator)
            if numbers is None or numbers.shape[1] != columns:
                return None
            parts.append(numbers)
    return np.concatenate(parts) if parts else None


def are_whole(numbers: Numbers) -> bool:
    return bool((numbers == np.floor(numbers)).all())
