"""Answers as text: VRPLIB's .sol files, TSPLIB's tours, and the line that `solve` prints."""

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
    if section := re.search(r"(?im)^[ \t]*TOUR_SECTION[ \t:]*", text):
        return {"routes": [_customers_of_tour(text[section.end() :], source.name)]}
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


def _customers_of_tour(section: str, name: str) -> list[int]:
    """TSPLIB counts nodes from 1, and a tour may begin at any."""
    words = section.upper().split()
    while words and words[-1] in ("-1", "EOF"):
        words.pop()
    if not words or set(words) != {str(node + 1) for node in range(len(words))}:
        raise InputError(f"the TOUR_SECTION of {name} must have each node from 1 on once, then -1")
    first = words.index("1")
    return [int(word) - 1 for word in words[first + 1 :] + words[:first]]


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


def tour_text(routes: Routes, cost: object) -> str:
    nodes = [1, *(customer + 1 for customer in routes[0])]
    head = [f"COMMENT : Length {cost}", "TYPE : TOUR", f"DIMENSION : {len(nodes)}", "TOUR_SECTION"]
    return "\n".join([*head, *map(str, nodes), "-1", "EOF\n"])


def solution_text(routes: Routes, cost: object) -> str:
    lines = (f"Route #{n}: {' '.join(map(str, route))}\n" for n, route in enumerate(routes, 1))
    return f"{''.join(lines)}Cost {cost}\n"
