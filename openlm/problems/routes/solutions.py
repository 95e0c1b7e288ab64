"""Answers as text: VRPLIB's .sol files, and the JSON line that `openlm solve` prints."""

import json
import re
from collections.abc import Mapping
from numbers import Integral

from openlm.core.errors import InputError
from openlm.core.problem import Line
from openlm.files.sources import Source
from openlm.problems.routes.instance import Routes


def read_solution(source: Source) -> Line:
    """Its "routes", and its "cost" if it states one."""
    from vrplib.parse import parse_solution

    text = source.text().strip()
    try:
        if text.startswith("{"):
            return dict(json.loads(text))
        plain = re.sub(r"[ \t]+", " ", text).lower()
        solution = parse_solution(re.sub(r"(?m)^ ?route ?#? ?\d+ ?:", "Route :", plain))
    except (RecursionError, ValueError) as error:
        raise InputError(f"{source.name} is no .sol file, nor one line of JSON: {error}") from None
    if not solution["routes"]:
        raise InputError(f"{source.name} has no routes, which are written as Route #1: 3 1 2")
    return dict(solution)


def routes_in(answer: object) -> list[list[int]]:
    """Of a line of predictions, or of the lists of customers themselves."""
    routes = answer.get("routes") if isinstance(answer, Mapping) else answer
    if not (
        isinstance(routes, list | tuple)
        and all(isinstance(route, list | tuple) for route in routes)
        and all(isinstance(x, Integral) and not isinstance(x, bool) for y in routes for x in y)
    ):
        raise InputError("an answer must have routes, each a list of the numbers of its customers")
    return [list(map(int, route)) for route in routes]


def solution_text(routes: Routes, cost: object) -> str:
    lines = (f"Route #{n}: {' '.join(map(str, route))}\n" for n, route in enumerate(routes, 1))
    return f"{''.join(lines)}Cost {cost}\n"
