"""Instances in TSPLIB's and VRPLIB's format, which `vrplib` parses. No variant passes unnoticed."""

import re
from collections.abc import Mapping
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from openlm.core.compiling import Ints
from openlm.core.errors import InputError, check_int
from openlm.files.sources import Source
from openlm.problems.routes.instance import ROUNDINGS, Rounding, RoutingInstance

MOST_CUSTOMERS = 100_000
_MOST_LOAD = 10**9  # in units of the demands' last decimal
_FARTHEST = 1e9  # so that a float64 holds every cost exactly
_ROWS_OF_A_NODE = 4  # more than any file that is solved here has

_WITHOUT_BEARING = {"name", "comment", "display_data", "display_data_type", "best_known", "optimal"}
_UNDERSTOOD = {
    *("type", "dimension", "capacity", "vehicles", "depot", "demand", "node_coord"),
    *("edge_weight_type", "edge_weight_format", "node_coord_type", "service_time"),
}
# By what a key or a TYPE contains.
_VARIANTS = {
    "time_window|tw$|release|ready|due": "time windows",
    "^md|vehicles_depot": "several depots",
    "distance|duration|max_length|^dcvrp": "a limit on a route's length",
    "backhaul|pickup|linehaul|pd|vrpb": "pickups or backhauls",
    "prize|^op$|^pc": "prizes",
    "^atsp|^acvrp": "distances that depend on the direction",
    "fixed_edges": "fixed edges",
}


def read_instance(source: Source, is_tour: bool) -> RoutingInstance:
    from vrplib.parse import parse_vrplib

    try:
        text = _checked_text(source)
        try:
            parsed = parse_vrplib(text, compute_edge_weights=False)
        except (RuntimeError, ValueError) as error:
            raise InputError(f"this is not in VRPLIB's format: {error}") from None
        for key in parsed.keys() & {"node_coord", "demand"}:
            parsed[key] = _by_number(key, parsed[key])
        if "edge_weight_type" not in parsed:
            raise InputError("it has no EDGE_WEIGHT_TYPE, such as EUC_2D, to say how to round")
        return instance_of(parsed, is_tour)
    except InputError as error:
        is_named = str(error).startswith(source.name)
        raise error if is_named else InputError(f"{source.name}: {error}") from None


def _checked_text(source: Source) -> str:
    """Headings first, so that what is not solved here is refused before its data are read.

    `vrplib` drops each row's first number, which is its node, so that is written twice.
    """
    keys: dict[str, str] = {}
    sections: dict[str, list[str]] = {}
    section, rows = None, 0
    for number, line in source.checked_lines():
        if not (line := line.strip().upper()) or line.startswith("#"):
            continue
        if line == "EOF":
            section = "EOF"
        elif section == "EOF":
            source.refuse(number, "there is more after EOF: give each instance a file of its own")
        elif heading := re.fullmatch(r"(\w+)_SECTION\s*:?", line):
            _check_key(section := heading[1].lower(), None)
            if sections.setdefault(section, []):
                source.refuse(number, f"{heading[1]}_SECTION comes twice")
        elif entry := re.fullmatch(r"([A-Z][\w ]*?)\s*:\s*(.*)", line):
            key, section = entry[1].lower(), None
            _check_key(key, entry[2])
            if key not in _WITHOUT_BEARING and keys.setdefault(key, entry[2]) != entry[2]:
                source.refuse(number, f"{entry[1]} comes twice")
        elif section is None:
            if re.search(r"(?im)^\s*CUST NO\..*READY", source.head.decode("latin-1")):
                raise _unsolved("time windows", "Solomon's format")
            source.refuse(number, "this is neither KEY : VALUE nor a row of a section")
        elif (rows := rows + 1) > _ROWS_OF_A_NODE * (MOST_CUSTOMERS + 1):
            raise InputError(f"it has more than the limit of {MOST_CUSTOMERS:,} customers")
        elif section == "depot":
            sections[section] += line.split()
        else:
            sections[section].append(f"0 {line}" if section in ("node_coord", "demand") else line)
    if not (keys or sections):
        raise InputError("it holds no instance")
    lines = [f"{key.upper()} : {value}" for key, value in keys.items()]
    for name in sections.keys() - _WITHOUT_BEARING:
        if name == "depot" and not all(re.fullmatch(r"-?\d{1,9}", x) for x in sections[name]):
            raise InputError("DEPOT_SECTION must hold the depot's node, and then -1")
        lines += [f"{name.upper()}_SECTION", *sections[name]]
    return "\n".join(lines)


def _unsolved(variant: str, sign: str) -> InputError:
    return InputError(f"it has {variant} ({sign}), which OpenLM does not solve")


def _check_key(key: str, value: object) -> None:
    """The `value` of a section is None."""
    if key == "edge_weight" or (key == "edge_weight_type" and value == "EXPLICIT"):
        raise _unsolved("a table of distances in place of coordinates", "EDGE_WEIGHT_SECTION")
    if key == "edge_weight_type" and value not in ROUNDINGS:
        known = ", ".join(ROUNDINGS)
        raise InputError(f"EDGE_WEIGHT_TYPE {value} is not solved here; these are: {known}")
    if key == "dimension" and re.fullmatch(r"\d{1,30}", str(value)):
        check_int("DIMENSION", int(str(value)), 2, MOST_CUSTOMERS + 1)
    if key in ("capacity", "vehicles") and value is None:
        raise _unsolved("vehicles of several kinds", f"{key.upper()}_SECTION")
    is_known = key in _WITHOUT_BEARING | _UNDERSTOOD
    if is_known and (key != "type" or str(value).partition(" ")[0] in ("TSP", "CVRP", "VRP")):
        return
    sign = f"TYPE : {value}" if is_known else key.upper()
    for pattern, variant in _VARIANTS.items():
        if re.search(pattern, str(value).lower() if is_known else key):
            raise _unsolved(variant, sign)
    raise InputError(f"{sign} is not understood, and may change the problem: remove it if not")


def _by_number(key: str, rows: object) -> NDArray[np.float64]:
    """The rows of a section in the order of their nodes, without those."""
    section, columns = f"{key.upper()}_SECTION", 3 if key == "node_coord" else 2
    what = "a node and its x and y" if key == "node_coord" else "a node and its demand"
    table = _numbers(rows, f"each row of {section} must be {what}")
    if table.ndim != 2 or table.shape[1] != columns:
        raise InputError(f"each row of {section} must be {what}")
    table = table[table[:, 0].argsort()]
    if (table[:, 0] != np.arange(1, len(table) + 1)).any():
        raise InputError(f"{section} must have each node from 1 to {len(table):,} once")
    return table[:, 1:] if key == "node_coord" else table[:, 1]


def _numbers(value: object, rule: str) -> NDArray[np.float64]:
    try:
        numbers = np.array(value, np.float64)
    except (OverflowError, TypeError, ValueError):
        raise InputError(rule) from None
    if not np.isfinite(numbers).all():
        raise InputError(rule)
    return numbers


def instance_of(fields: Mapping[str, object], is_tour: bool) -> RoutingInstance:
    """From the dictionary that `vrplib` gives. Without an edge_weight_type nothing is rounded."""
    for key, value in fields.items():
        # `vrplib` adds the distances that it has computed from the coordinates.
        if not (key == "edge_weight" and fields.get("edge_weight_type") in ROUNDINGS):
            _check_key(key, value)
    if "node_coord" not in fields:
        raise InputError(
            "it has no NODE_COORD_SECTION: distances without coordinates are not solved"
        )
    points = _numbers(fields["node_coord"], "node_coord must be numbers")
    if points.ndim != 2 or points.shape[1] != 2:
        raise InputError("node_coord must have an x and a y for each node")
    check_int("the number of nodes", len(points), 2, MOST_CUSTOMERS + 1)
    if fields.get("dimension", len(points)) != len(points):
        raise InputError(f"DIMENSION is {fields['dimension']}, but there are {len(points):,} nodes")
    _check_limits(fields, 1 if is_tour else len(points) - 1)
    depot = _depot_of(fields, len(points))
    first = 0 if is_tour else depot  # a tour is the same wherever it begins
    order = np.r_[first, :first, first + 1 : len(points)]
    rounding = _rounding_of(fields, points)
    if not is_tour:
        demands, capacity = _loads_of(fields, len(points), depot)
        return RoutingInstance(points[order], demands[order], capacity, rounding)
    if "capacity" in fields or "demand" in fields:
        raise InputError("it has demands or a capacity, which a tour has not: it is for task=cvrp")
    return RoutingInstance(points[order], np.zeros_like(order), None, rounding)


def _check_limits(fields: Mapping[str, object], most_routes: int) -> None:
    vehicles = _numbers(fields.get("vehicles", most_routes), "VEHICLES must be a number")
    if vehicles.ndim or vehicles < most_routes:
        raise _unsolved("a limit on the vehicles", "VEHICLES: without that line, any are used")
    if most_routes == 1 and vehicles > 1 and "capacity" not in fields:
        raise _unsolved("several salesmen", "VEHICLES")
    if _numbers(fields.get("service_time", 0), "SERVICE_TIME must be numbers").any():
        raise _unsolved("service times", "SERVICE_TIME")


def _depot_of(fields: Mapping[str, object], nodes: int) -> int:
    depots = _numbers(fields.get("depot", 0), "the depot must be a node").ravel().tolist()
    if len(depots) > 1:
        raise _unsolved("several depots", "DEPOT_SECTION")
    if not depots or depots[0] not in range(nodes):
        raise InputError(f"DEPOT_SECTION must name one of the nodes from 1 to {nodes:,}")
    return int(depots[0])


def _rounding_of(fields: Mapping[str, object], points: NDArray[np.float64]) -> Rounding:
    name = fields.get("edge_weight_type")
    rounding = Rounding() if name is None else ROUNDINGS[str(name)]
    span = np.ptp(points, axis=0).max() / rounding.divisor**0.5
    if not span <= _FARTHEST:
        raise InputError(f"its nodes are further apart than the limit of {_FARTHEST:,.0f}")
    if rounding.sign and 0 < span <= 1 and (points % 1).any():
        raise InputError(
            f"{name} rounds distances to whole numbers, and here all are about 1 or less: scale "
            "the coordinates up, or use EXACT_2D"
        )
    return rounding


def _loads_of(fields: Mapping[str, object], nodes: int, depot: int) -> tuple[Ints, int]:
    """Whole numbers, in units of the last decimal that any of them has, so that sums are exact."""
    for key, name in (("capacity", "CAPACITY"), ("demand", "DEMAND_SECTION")):
        if key not in fields:
            raise InputError(f"it has no {name}, which task=cvrp needs")
    demands = _numbers(fields["demand"], "the demands must be numbers")
    capacity = _numbers(fields["capacity"], f"CAPACITY must be a number, not {fields['capacity']}")
    if demands.shape != (nodes,):
        raise InputError(f"there are {demands.size:,} demands for {nodes:,} nodes")
    if capacity.ndim:
        raise _unsolved("vehicles of several kinds", "CAPACITY_SECTION")
    if capacity <= 0 or demands.min() < 0 or demands[depot]:
        raise InputError("CAPACITY must be above 0, no demand below 0, and the depot's demand 0")
    loads = [Decimal(repr(load)).normalize() for load in (float(capacity), *demands.tolist())]
    decimals = max(0, *(-int(load.as_tuple().exponent) for load in loads))
    whole, *wanted = (int(load.scaleb(decimals)) for load in loads)
    whole = min(whole, max(1, sum(wanted)))
    if whole > _MOST_LOAD:
        raise InputError("the capacity and the demands need more than 9 digits: round them")
    return np.array([min(load, whole + 1) for load in wanted]), whole
