"""Generators of mixed-integer programs. Each takes about how many variables to make."""

import math
from collections.abc import Callable
from itertools import combinations

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from openlm.problems.mixed.program import MixedIntegerProgram, checked_already
from openlm.problems.programs import families as binary
from openlm.problems.programs.linear import Builder

Family = Callable[[Generator, int], MixedIntegerProgram]


class _Modeller(Builder):
    def variables_of(
        self,
        stem: str,
        shape: tuple[int, ...],
        costs: ArrayLike = 0,
        most: float = 1,
        whole: bool = True,
    ) -> NDArray[np.int64]:
        names = ("_".join([stem, *map(str, index)]) for index in np.ndindex(shape))
        columns = [self.variables[name] for name in names]
        self.costs += zip(columns, np.broadcast_to(costs, shape).ravel().tolist(), strict=True)
        self.most |= dict.fromkeys(columns, most)
        self.whole |= set(columns) if whole else set()
        return np.reshape(columns, shape)

    def rows_of(
        self,
        columns: NDArray[np.int64],
        coefficients: ArrayLike = 1,
        lower: ArrayLike = -math.inf,
        upper: ArrayLike = math.inf,
    ) -> None:
        """The last axis of `columns` runs along a row."""
        bounds = (np.broadcast_to(x, columns.shape[:-1]).ravel().tolist() for x in (lower, upper))
        rows = [self.add_row(f"r{len(self.lower)}", *pair) for pair in zip(*bounds, strict=True)]
        entries = np.broadcast_to(coefficients, columns.shape).ravel().astype(np.float64)
        self.add_entries(np.repeat(rows, columns.shape[-1]), columns.ravel(), entries)

    def finished(self) -> MixedIntegerProgram:
        return checked_already(self.program())


def roster(rng: Generator, variables: int) -> MixedIntegerProgram:
    """Shifts on 28 days, with slacks that pay for each person too few or too many."""
    days, shifts = 28, int(rng.integers(2, 9))
    staff, model = max(1, round(variables / (days * shifts))), _Modeller()
    wishes = rng.integers(-3, 4, (staff, days, shifts)) * (rng.random((staff, days, shifts)) < 0.1)
    works = model.variables_of("works", wishes.shape, wishes)
    under = model.variables_of("under", (days, shifts, 1), 100, math.inf, whole=False)
    over = model.variables_of("over", (days, shifts, 1), 1, math.inf, whole=False)
    is_weekend = np.arange(days)[:, None] % 7 >= 5
    wanted = rng.poisson(np.where(is_weekend, 0.45, 0.65) * staff / shifts, (days, shifts))
    on_duty = np.concatenate([works.transpose(1, 2, 0), under, over], -1)
    model.rows_of(on_duty, [*[1] * staff, 1, -1], wanted, wanted)
    model.rows_of(works, upper=1)
    model.rows_of(works.reshape(staff, -1), lower=15, upper=18)
    is_qualified = rng.random((staff, shifts)) < 0.7
    is_qualified[np.arange(staff), rng.integers(shifts, size=staff)] = True
    model.rows_of(works.transpose(0, 2, 1), upper=days * is_qualified)
    model.rows_of(works[np.arange(staff), rng.integers(days, size=staff)], upper=0)  # a day off
    weekends = model.variables_of("weekend", (staff, days // 7))
    for day in (5, 6):
        on_that_day = np.concatenate([works[:, day::7], weekends[..., None]], -1)
        model.rows_of(on_that_day, [*[1] * shifts, -1], upper=0)
    model.rows_of(weekends, upper=2)
    for first in range(days - 5):  # at most five days in a row
        model.rows_of(works[:, first : first + 6].reshape(staff, -1), upper=5)
    for first in range(days - 2):  # no single day on, and no single day off
        model.rows_of(
            works[:, first : first + 3].reshape(staff, -1), np.repeat([1, -1, 1], shifts), 0, 1
        )
    for earlier, later in combinations(range(shifts), 2):  # no earlier shift on the next day
        model.rows_of(np.stack([works[:, :-1, later], works[:, 1:, earlier]], -1), upper=1)
    return model.finished()


def assignment(rng: Generator, variables: int) -> MixedIntegerProgram:
    """Each job goes to one agent, within its capacity. The less it takes, the more it costs."""
    agents = max(2, round(math.sqrt(variables / rng.uniform(5, 30))))
    jobs, model = max(2, variables // agents), _Modeller()
    sizes = rng.integers(5, 80, (agents, jobs))
    takes = model.variables_of(
        "takes", sizes.shape, 100 - sizes + rng.integers(-15, 16, sizes.shape)
    )
    model.rows_of(takes.T, lower=1, upper=1)
    model.rows_of(takes, sizes, upper=np.round(0.75 * sizes.sum(1) / agents) + sizes.max())
    return model.finished()


def job_shop(rng: Generator, variables: int) -> MixedIntegerProgram:
    """Each job visits all machines in an order of its own, and the last is to end early."""
    jobs = machines = max(2, round((0.7 * variables) ** (1 / 3)))
    times, model = rng.integers(1, 60, (jobs, machines)), _Modeller()
    span = model.variables_of("span", (1,), 1, math.inf, whole=False)
    starts = model.variables_of("start", times.shape, 0, math.inf, whole=False)
    for own, durations in zip(starts, times, strict=True):
        order = rng.permutation(machines)
        model.rows_of(
            np.column_stack([[*own[order[1:]], *span], own[order]]), [1, -1], durations[order]
        )
    one, other = np.triu_indices(jobs, 1)
    first = model.variables_of("first", (len(one), machines))
    horizon = int(times.sum())
    pairs = np.stack([starts[one], starts[other], first], -1)
    model.rows_of(pairs, [1, -1, horizon], times[other], horizon - times[one])
    return model.finished()


def flows(rng: Generator, variables: int) -> MixedIntegerProgram:
    """Open some sites, and serve all demand from them, within their capacities."""
    sites = max(2, round(math.sqrt(variables / 2)))
    customers, model = max(2, variables // sites), _Modeller()
    demands = rng.integers(5, 36, customers)
    capacities = np.ceil(rng.uniform(1, 6, sites) * demands.sum() / sites)
    distances = np.linalg.norm(rng.random((sites, 1, 2)) - rng.random((customers, 2)), axis=-1)
    is_open = model.variables_of("open", (sites, 1), np.round(100 * np.sqrt(capacities))[:, None])
    sent = model.variables_of(
        "sent", distances.shape, distances.round(2) * 10, math.inf, whole=False
    )
    model.rows_of(sent.T, lower=demands)
    coefficients = np.column_stack([np.ones(sent.shape), -capacities])
    model.rows_of(np.column_stack([sent, is_open]), coefficients, upper=0)
    return model.finished()


def lots(rng: Generator, variables: int) -> MixedIntegerProgram:
    """When to make each product on one machine. A set-up costs money and time, and stock money."""
    periods = int(rng.integers(12, 30))
    products, model = max(1, variables // (6 * periods)), _Modeller()
    demands = rng.integers(0, 150, (products, periods)) * (rng.random((products, periods)) < 0.8)
    set_up = model.variables_of("set_up", demands.shape, 100 * rng.integers(2, 11, (products, 1)))
    made = model.variables_of("made", demands.shape, 0, math.inf, whole=False)
    holding = rng.integers(1, 5, (products, 1)) * np.append(30, np.ones(periods))
    stock = model.variables_of("stock", holding.shape, holding, math.inf, whole=False)
    model.rows_of(np.stack([stock[:, :-1], made, stock[:, 1:]], -1), [1, 1, -1], demands, demands)
    still_wanted = demands[:, ::-1].cumsum(1)[:, ::-1]
    links = np.stack([np.ones(demands.shape), -still_wanted], -1)
    model.rows_of(np.stack([made, set_up], -1), links, upper=0)
    times = np.append(np.ones(products), rng.integers(10, 60, products))
    capacity = round(demands.sum() / periods + rng.uniform(0.3, 0.5) * times[products:].sum())
    model.rows_of(np.concatenate([made, set_up]).T, times, upper=capacity)
    return model.finished()


def network(rng: Generator, variables: int) -> MixedIntegerProgram:
    """Buy whole cables for the links of a ring with chords, and route all traffic over them."""
    nodes, model = max(3, round(math.sqrt(variables / 5))), _Modeller()
    steps = np.array([1, *rng.integers(1, nodes, 2)])  # from each node, to the ends of its links
    lengths = rng.integers(10, 100, (len(steps), nodes, 1))
    cables = model.variables_of("cables", lengths.shape, 20 * lengths, int(rng.choice([2, 9])))
    shape = 2, len(steps), nodes, nodes  # the direction, the link, and the traffic's source
    out, back = model.variables_of("flow", shape, 0.1 * lengths, math.inf, whole=False)
    traffic = rng.integers(1, 20, (nodes, nodes)) * (rng.random((nodes, nodes)) < 0.3)
    np.fill_diagonal(traffic, 0)
    balances = np.diag(traffic.sum(0)) - traffic
    tails = np.arange(len(steps))[:, None], (np.arange(nodes) - steps[:, None]) % nodes
    at_nodes = np.concatenate([out, back[tails], back, out[tails]]).transpose(1, 2, 0)
    model.rows_of(at_nodes, np.repeat([1, -1], 2 * len(steps)), balances, balances)
    capacity = max(1, math.ceil(traffic.sum() / 4))
    model.rows_of(np.concatenate([out, back, cables], -1), [*[1] * 2 * nodes, -capacity], upper=0)
    return model.finished()


def _from_binary(name: str) -> Family:
    """One of the binary families that has no soft rows."""

    def family(rng: Generator, variables: int) -> MixedIntegerProgram:
        given = binary.FAMILIES[name](rng, variables)
        arrays = given.costs, given.matrix, given.lower, given.upper
        return MixedIntegerProgram(*arrays, integrality=1, bounds=(0, 1), maximize=given.maximize)

    family.__name__ = name
    return family


_BINARY = (
    "cover",
    "unicost_cover",
    "independent_set",
    "auction",
    "knapsack",
    "partition",
    "facility",
)
FAMILIES: dict[str, Family] = {
    family.__name__: family
    for family in (roster, assignment, *map(_from_binary, _BINARY), job_shop, flows, lots, network)
}
