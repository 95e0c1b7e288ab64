"""Reading JSON Lines, or JSON in its place, as people save it."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from openlm.core.errors import InputError

_BLANK = " \t\r\n\ufeff"  # files that were joined have a BOM in the middle
_GAP = re.compile(f"[{_BLANK},]*")


class RepeatedKeys(dict[str, Any]):
    """A JSON object that names a key twice. `pairs` has all that it said."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    return fields if len(fields) == len(pairs) else RepeatedKeys(pairs)


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


@contextmanager
def located(path: Path, line: int) -> Iterator[None]:
    """Put the file and the line before the message of an `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}, line {line}: {error}") from None


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """UTF-8, or UTF-16 with a BOM (PowerShell's default). Bad bytes become lone surrogates."""
    try:
        raw = path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    wide = raw.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    encoding, errors = ("utf-16", "replace") if wide else ("utf-8-sig", "surrogateescape")
    with io.TextIOWrapper(raw, encoding, errors) as text:
        yield text


def read_objects(path: Path, what: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object with its line. Lines are streamed; any other layout is read whole."""
    empty = True
    with open_text(path) as text:
        for line, value in _values(path, text):
            if not isinstance(value, dict):
                raise InputError(f"{path}, line {line}: expected a JSON object, in braces")
            empty = False
            yield line, value
    if empty:
        raise InputError(f"{path}, line 1: the file is empty: it holds no {what}")


def _values(path: Path, text: TextIO) -> Iterator[tuple[int, Any]]:
    lines = _checked_lines(path, text)
    for number, line in enumerate(lines, 1):
        if not (content := line.strip(_BLANK)):
            continue
        try:
            value = _DECODER.decode(content)
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, dict):
            yield from _free_form(path, "".join(chain([line], lines)), number)
            return
        yield number, value


def _checked_lines(path: Path, text: TextIO) -> Iterator[str]:
    for number, line in enumerate(text, 1):
        if not line.isascii() and re.search("[\udc80-\udcff]", line):
            raise InputError(f"{path}, line {number}: this is not UTF-8 text; save it as UTF-8")
        yield line


def _free_form(path: Path, text: str, line: int) -> Iterator[tuple[int, Any]]:
    """Objects that span lines or share one, perhaps inside an array."""
    first_line, at, in_array = line, 0, False
    while True:
        gap = _GAP.match(text, at)
        start = gap.end() if gap else at
        line += text.count("\n", at, start)
        if start == len(text):
            break
        if text[start] == ("]" if in_array else "["):
            at, in_array = start + 1, not in_array
            continue
        try:
            value, at = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(_syntax_message(path, error, line, first_line)) from None
        except (ValueError, RecursionError):
            problem = "a number is too long (bits go in quotes), or brackets nest too deeply"
            raise InputError(f"{path}, line {line}: {problem}") from None
        yield line, value
        line += text.count("\n", start, at)
    if in_array:
        last = first_line + text.rstrip().count("\n")
        raise InputError(f"{path}, line {last}: the file is cut off: its array is never closed")


def _syntax_message(path: Path, error: json.JSONDecodeError, line: int, first_line: int) -> str:
    found = first_line + error.lineno - 1
    where = f"column {error.colno}" if found == line else f"line {found}, column {error.colno}"
    cause = error.msg.removesuffix(" at")
    return f"{path}, line {line}: this JSON is invalid or cut off ({cause} at {where})"
