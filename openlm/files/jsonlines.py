"""Reading JSON Lines, or JSON in its place, as people save it."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager

from openlm.core.errors import InputError
from openlm.files.sources import Source

_BLANK = " \t\r\n"
_GAP = re.compile(f"[{_BLANK},]*")


class RepeatedKeys(dict[str, object]):
    """A JSON object that names a key twice. `pairs` has all that it said."""

    def __init__(self, pairs: list[tuple[str, object]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def _object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    fields = dict(pairs)
    return fields if len(fields) == len(pairs) else RepeatedKeys(pairs)


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


@contextmanager
def located(source: Source, line: int) -> Iterator[None]:
    """Put the file and the line before the message of an `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source.name}, line {line}: {error}") from None
    except RecursionError:
        source.refuse(line, "brackets nest too deeply")


def read_objects(source: Source, what: str) -> Iterator[tuple[int, dict[str, object]]]:
    """Each object with its line. Lines are streamed; any other layout is read whole."""
    empty = True
    for line, value in _values(source):
        if not isinstance(value, dict):
            source.refuse(line, "expected a JSON object, in braces")
        empty = False
        yield line, value
    if empty:
        source.refuse(1, f"the file is empty: it holds no {what}")


def _values(source: Source) -> Iterator[tuple[int, object]]:
    lines = source.checked_lines()
    for number, line in lines:
        if not (content := line.strip(_BLANK)):
            continue
        try:
            value = _DECODER.decode(content)
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, dict):
            rest = io.StringIO()
            rest.write(line)
            for _, later in lines:
                rest.write(f"\n{later}")
                source.check_held(rest.tell())
            yield from _free_form(source, rest.getvalue(), number)
            return
        yield number, value


def _free_form(source: Source, text: str, line: int) -> Iterator[tuple[int, object]]:
    """Objects that span lines or share one, perhaps inside an array."""
    first_line = line
    at = 0
    in_array = False
    while True:
        gap = _GAP.match(text, at)
        start = gap.end() if gap else at
        line += text.count("\n", at, start)
        if start == len(text):
            break
        if text[start] == ("]" if in_array else "["):
            at = start + 1
            in_array = not in_array
            continue
        try:
            value, at = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            source.refuse(line, _syntax_problem(error, line, first_line))
        except (ValueError, RecursionError):
            source.refuse(
                line, "a number is too long (bits go in quotes), or brackets nest too deeply"
            )
        yield line, value
        line += text.count("\n", start, at)
    if in_array:
        last = first_line + text.rstrip().count("\n")
        source.refuse(last, "the file is cut off: its array is never closed")


def _syntax_problem(error: json.JSONDecodeError, line: int, first_line: int) -> str:
    found = first_line + error.lineno - 1
    where = f"column {error.colno}" if found == line else f"line {found}, column {error.colno}"
    return f"this JSON is invalid or cut off ({error.msg.removesuffix(' at')} at {where})"
