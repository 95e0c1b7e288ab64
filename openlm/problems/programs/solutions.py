"""Answers as text: MIPLIB's .sol files, and what `openlm solve` prints."""

import json
import math
import re
from collections.abc import Mapping
from typing import cast

import numpy as np

from openlm.core.errors import InputError
from openlm.core.problem import Line
from openlm.files.sources import Source
from openlm.problems.programs.tolerance import Reals

# MIPLIB's line, and SCIP's. Both leave out the variables that are 0.
_COST = re.compile(r"(?:=obj=|objective value:)\s*(\S+)", re.IGNORECASE)
_REMARK = re.compile(r"#|solution status:", re.IGNORECASE)
_ENTRY = re.compile(r"(.+?)\s+(\S+?)(?:\s+\(obj:\S+\))?")
_VERDICT = re.compile(r"^s [A-Z][A-Z ]{6,}\s*$", re.MULTILINE)  # of a competition's output


def read_solution(source: Source) -> Line:
    """Its "names" and "values". If it states a "cost", the variables that it leaves out are 0."""
    if (text := source.text().strip()).startswith("{"):
        try:
            return dict(json.loads(text))
        except (RecursionError, ValueError) as error:
            raise InputError(f"{source.name} is not one line of JSON: {error}") from None
    if _VERDICT.search(text):
        return _read_printout(source)
    values: dict[str, float] = {}
    answer: Line = {}
    for number, line in source.checked_lines():
        if not (line := line.strip()) or _REMARK.match(line):
            continue
        cost, entry = _COST.fullmatch(line), _ENTRY.fullmatch(line)
        word = cost[1] if cost else entry[2] if entry else ""
        if (value := _number(word)) is None:
            source.refuse(number, "each line of a solution is a variable's name and its value")
        if cost:
            answer["cost"] = value
        elif entry and values.setdefault(entry[1], float(word)) != float(word):
            source.refuse(number, f"{entry[1]} has two values")
    if not (values or answer):
        raise InputError(f"{source.name} holds no solution")
    return answer | {"names": list(values), "values": list(values.values())}


def _number(word: str) -> float | None:
    if not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", word):
        return None
    return int(word) if re.fullmatch(r"[+-]?\d{1,99}", word) else float(word)


def _read_printout(source: Source) -> Line:
    """The last `o` line has the cost. The `v` lines hold a string of bits, or else literals."""
    answer: Line = {}
    words: list[str] = []
    for number, line in source.checked_lines():
        kind, *rest = line.split() or ["c"]
        if kind == "v":
            words += rest
        elif kind == "o" and len(rest) == 1 and (cost := _number(rest[0])) is not None:
            answer["cost"] = cost
        elif kind not in ("c", "s"):
            source.refuse(number, "a solver's output has only c, o, s and v lines")
    if not words:
        raise InputError(f"{source.name} holds no solution")
    if len(words) == 1 and not words[0].strip("01"):
        return answer | {"values": list(map(int, words[0]))}
    words = [word for word in words if word != "0"]
    names = (word.removeprefix("-") for word in words)
    answer["names"] = [f"x{name}" if name.isdigit() else name for name in names]
    return answer | {"values": [int(not word.startswith("-")) for word in words]}


def names_or_numbers(names: list[str] | None, count: int) -> list[str]:
    """Variables without names are x1, x2 and so on, as in a formula."""
    return names or [f"x{number + 1}" for number in range(count)]


def values_in(answer: object, variables: list[str]) -> Reals:
    """Those of the named `variables`, with NaN for any that a partial answer leaves open.

    An answer is a line, a dictionary from names to values, or the values in order.
    """
    names, values, left_out = None, answer, math.nan
    if isinstance(answer, Mapping) and not isinstance(answer.get("values", 0), int | float):
        names, values = answer.get("names"), answer["values"]
        left_out = 0.0 if "cost" in answer else math.nan
    elif isinstance(answer, Mapping):
        names, values = list(answer), list(answer.values())
    count = len(variables)
    try:
        given = np.array(values, np.float64)
    except (OverflowError, TypeError, ValueError):
        raise InputError("the values of an answer must be numbers") from None
    wanted = len(names) if isinstance(names, list) else count
    if given.shape != (wanted,) or np.isinf(given).any():
        raise InputError(f"the answer must have {wanted:,} finite values")
    if not isinstance(names, list):
        return given
    places = {name: at for at, name in enumerate(variables)}
    if unknown := [str(name) for name in names if str(name) not in places]:
        more = f", nor {len(unknown) - 1:,} more of the answer's" * (len(unknown) > 1)
        raise InputError(f"the program has no variable {unknown[0][:80]}{more}")
    x = np.full(count, left_out)
    x[columns := [places[str(name)] for name in names]] = given
    for at in np.flatnonzero((x[columns] != given) & ~np.isnan(given))[:1]:
        raise InputError(f"the answer gives {names[at]} two values")
    return x


def solution_text(line: Line) -> str:
    values = cast(list[float], line["values"])
    names = names_or_numbers(cast(list[str] | None, line.get("names")), len(values))
    entries = (f"{name} {value}\n" for name, value in zip(names, values, strict=True))
    return f"=obj= {line['cost']}\n{''.join(entries)}"
