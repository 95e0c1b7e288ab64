"""Answers as text: MIPLIB's .sol files, and the JSON line that `openlm solve` prints."""

import json
import math
import re
from collections.abc import Mapping
from typing import cast

import numpy as np

from openlm.core.errors import InputError
from openlm.core.problem import Line
from openlm.files.sources import Source
from openlm.problems.programs.linear import LinearProgram
from openlm.problems.programs.tolerance import Reals

# MIPLIB's line, and SCIP's. Both leave out the variables that are 0.
_COST = re.compile(r"(?:=obj=|objective value:)\s*(\S+)", re.IGNORECASE)
_REMARK = re.compile(r"#|solution status:", re.IGNORECASE)
_ENTRY = re.compile(r"(.+?)\s+(\S+?)(?:\s+\(obj:\S+\))?")


def read_solution(source: Source) -> Line:
    """Its "names" and "values". If it states a "cost", the variables that it leaves out are 0."""
    if (text := source.text().strip()).startswith("{"):
        try:
            return dict(json.loads(text))
        except (RecursionError, ValueError) as error:
            raise InputError(f"{source.name} is not one line of JSON: {error}") from None
    values: dict[str, float] = {}
    answer: Line = {}
    for number, line in source.checked_lines():
        if not (line := line.strip()) or _REMARK.match(line):
            continue
        cost, entry = _COST.fullmatch(line), _ENTRY.fullmatch(line)
        word = cost[1] if cost else entry[2] if entry else ""
        if not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", word):
            source.refuse(number, "each line of a solution is a variable's name and its value")
        if cost:
            answer["cost"] = int(word) if re.fullmatch(r"[+-]?\d{1,99}", word) else float(word)
        elif entry and values.setdefault(entry[1], float(word)) != float(word):
            source.refuse(number, f"{entry[1]} has two values")
    if not (values or answer):
        raise InputError(f"{source.name} holds no solution")
    return answer | {"names": list(values), "values": list(values.values())}


def values_in(answer: object, program: LinearProgram) -> Reals:
    """[variables], with NaN for those that a partial answer leaves open.

    An answer is a line, a dictionary from names to values, or the values in order.
    """
    names, values, left_out = None, answer, math.nan
    if isinstance(answer, Mapping) and not isinstance(answer.get("values", 0), int | float):
        names, values = answer.get("names"), answer["values"]
        left_out = 0.0 if "cost" in answer else math.nan
    elif isinstance(answer, Mapping):
        names, values = list(answer), list(answer.values())
    count = len(program.costs)
    try:
        given = np.array(values, np.float64)
    except (OverflowError, TypeError, ValueError):
        raise InputError("the values of an answer must be numbers") from None
    wanted = len(names) if isinstance(names, list) else count
    if given.shape != (wanted,) or np.isinf(given).any():
        raise InputError(f"the answer must have {wanted:,} finite values")
    if not isinstance(names, list):
        return given
    places = {program.name_of(at): at for at in range(count)}
    if unknown := [str(name) for name in names if str(name) not in places]:
        more = f", nor {len(unknown) - 1:,} more of the answer's" * (len(unknown) > 1)
        raise InputError(f"the program has no variable {unknown[0][:80]}{more}")
    x = np.full(count, left_out)
    x[[places[str(name)] for name in names]] = given
    return x


def solution_text(line: Line) -> str:
    values, names = cast(list[float], line["values"]), cast(list[str], line["names"])
    entries = (f"{name} {value}\n" for name, value in zip(names, values, strict=True))
    return f"=obj= {line['cost']}\n{''.join(entries)}"
