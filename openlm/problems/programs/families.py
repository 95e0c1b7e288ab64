"""Generators of binary programs. Each takes about how many variables to make.

An instance draws its own shape, such as its density and the spread of its costs, so that a policy
which trains on a family meets more than one kind of it.
"""

import math
from collections.abc import Callable
from itertools import combinations

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from openlm.problems.programs.program import BinaryProgram


class _Rows:
    """Collects blocks of rows that have equally many variables."""

    def __init__(self) -> None:
        self._blocks: list[tuple[NDArray, ...]] = []

    def add(
        self,
        variables: NDArray[np.integer],
        lower: ArrayLike = -math.inf,
        upper: ArrayLike = math.inf,
        coefficients: ArrayLike = 1,
        weights: ArrayLike = math.inf,
    ) -> None:
        """The last axis of `variables` runs along a row."""
        by_row = (np.broadcast_to(x, variables.shape[:-1]) for x in (lower, upper, weights))
        sizes = np.full(variables.shape[:-1], variables.shape[-1])
        parts = variables, np.broadcast_to(coefficients, variables.shape), sizes, *by_row
        self._blocks.append(tuple(part.ravel() for part in parts))

    def program(self, costs: ArrayLike, maximize: bool = False) -> BinaryProgram:
        from scipy.sparse import csr_array  # it is slow to import

        variables, data, sizes, *by_row = map(np.concatenate, zip(*self._blocks, strict=True))
        shape = len(sizes), np.size(costs)
        matrix = csr_array((data, variables, np.append(0, sizes.cumsum())), shape)
        return BinaryProgram(np.ravel(costs), matrix, *by_row, maximize=maximize)


def _incidence(rows: ArrayLike, columns: ArrayLike, shape: tuple[int, int]) -> object:
    """Ones at these places, however often each is named."""
    from scipy.sparse import csr_array

    return csr_array((np.ones(np.size(rows), bool), (np.ravel(rows), np.ravel(columns))), shape)


def _between(rng: Generator, low: float, high: float) -> float:
    """Uniform in the logarithm."""
    return float(low * (high / low) ** rng.random())


def _distinct(rng: Generator, bound: int, count: int, size: int) -> NDArray[np.int64]:
    """[count, size]: numbers below `bound`, of which no row holds one twice."""
    ascending = np.sort(rng.integers(bound - size + 1, size=(count, size))) + np.arange(size)
    return rng.permutation(bound)[ascending]


def _cover(rng: Generator, costs: NDArray[np.int64], items: int, each: int) -> BinaryProgram:
    sets = rng.integers(len(costs), size=(items, each))
    matrix = _incidence(np.repeat(np.arange(items), each), sets, (items, len(costs)))
    return BinaryProgram(costs, matrix, lower=1)


def cover(rng: Generator, variables: int) -> BinaryProgram:
    """The cheapest sets that cover all items. Some have costs of 1 and 2, as crews' duties do."""
    costs = rng.integers(1, rng.choice([2, 100, 100]) + 1, variables)
    items = max(2, round(variables * _between(rng, 0.1, 0.25)))
    return _cover(rng, costs, items, max(2, min(variables // 4, round(_between(rng, 80, 320)))))


def unicost_cover(rng: Generator, variables: int) -> BinaryProgram:
    """The fewest sets that cover all items, of which each is in 3 to 30 sets."""
    each = round(_between(rng, 3, 30))
    sets = variables if each > 6 else max(2, variables // 4)
    items = max(2, round(variables * _between(rng, 6, 20) / each))
    return _cover(rng, np.ones(sets, np.int64), items, each)


def independent_set(rng: Generator, variables: int) -> BinaryProgram:
    """The heaviest vertices of which no two are neighbours. In some, all weights are 1."""
    edges = max(1, round(variables * min(variables / 4, _between(rng, 10, 60)) / 2))
    rows = _Rows()
    rows.add(_distinct(rng, variables, edges, 2), upper=1)
    return rows.program(rng.integers(1, rng.choice([1, 100, 100]) + 1, variables), maximize=True)


def auction(rng: Generator, variables: int) -> BinaryProgram:
    """The most valuable bids on bundles of goods, where no good is sold twice."""
    goods = max(3, round(variables * _between(rng, 0.2, 0.5)))
    sizes = rng.integers(3, 12, variables)
    bids = np.repeat(np.arange(variables), sizes)
    matrix = _incidence(rng.integers(goods, size=len(bids)), bids, (goods, variables))
    prices = np.round(sizes * rng.uniform(60, 140, variables))
    return BinaryProgram(prices, matrix, upper=1, maximize=True)


def knapsack(rng: Generator, variables: int) -> BinaryProgram:
    """The most valuable items within 5 to 30 capacities. It has an eighth of the variables."""
    items = max(2, variables // 8)
    sizes = rng.integers(1, 1001, (round(_between(rng, 5, 30)), items))
    values = np.round(sizes.mean(0) + 500 * rng.random(items))
    return BinaryProgram(values, sizes, upper=sizes.sum(1) // rng.choice([2, 4]), maximize=True)


def roster(rng: Generator, variables: int) -> BinaryProgram:
    """Three shifts on each of 28 days, at the least cost to the staff. A person is 84 variables."""
    days, shifts = 28, 3
    staff = max(8, round(variables / (days * shifts)))
    works = np.arange(staff * days * shifts).reshape(staff, days, shifts)
    rows = _Rows()
    rows.add(works, upper=1)
    extra = rng.integers(2, size=(days, shifts)) * (staff >= 24)
    rows.add(works.transpose(1, 2, 0), lower=np.floor(staff * np.array([0.27, 0.22, 0.14])) + extra)
    rows.add(works.reshape(staff, -1), lower=17, upper=20)
    rows.add(works[..., -1], upper=6)  # nights
    for first in range(days - 5):  # at most five days in a row
        rows.add(works[:, first : first + 6].reshape(staff, -1), upper=5)
    for earlier, later in combinations(range(shifts), 2):  # no earlier shift on the next day
        rows.add(np.stack([works[:, :-1, later], works[:, 1:, earlier]], -1), upper=1)
    return rows.program(rng.integers(1, 20, works.shape))


def partition(rng: Generator, variables: int) -> BinaryProgram:
    """The cheapest sets that hold each item exactly once. They are drawn as whole partitions."""
    items = max(4, round(variables * _between(rng, 0.04, 0.1)))
    each = int(rng.integers(2, 6))
    per_partition = -(-items // each)
    partitions = max(1, variables // per_partition)
    # A set's items lie near one another, as a crew's flights do.
    places = np.arange(items) + rng.normal(0, 3 * each, (partitions, items))
    sets = np.arange(partitions)[:, None] * per_partition + np.arange(items) // each
    matrix = _incidence(places.argsort(1), sets, (items, partitions * per_partition))
    return BinaryProgram(rng.integers(50, 150, partitions * per_partition), matrix, 1, 1)


def facility(rng: Generator, variables: int) -> BinaryProgram:
    """Serving each customer from one open site, within its capacity. Sizes differ a hundredfold."""
    sites = max(2, round(math.sqrt(variables / 8)))
    customers = max(2, variables // (2 * sites))
    demands = np.round(100 ** rng.random(customers)).astype(np.int64)
    capacities = np.ceil(rng.uniform(1, 2, sites) * demands.sum() / sites) + demands.max()
    serves = sites + np.arange(customers * sites).reshape(customers, sites)
    rows = _Rows()
    rows.add(serves, 1, 1)
    rows.add(
        np.column_stack([np.arange(sites), serves.T]),
        upper=0,
        coefficients=np.column_stack([-capacities, np.tile(demands, (sites, 1))]),
    )
    distances = np.linalg.norm(rng.random((customers, 1, 2)) - rng.random((sites, 2)), axis=-1)
    opening = capacities * rng.uniform(2, 6, sites)
    return rows.program(np.round(np.append(opening, 20 * distances * demands[:, None])))


def maxsat(rng: Generator, variables: int) -> BinaryProgram:
    """Weighted soft clauses of two or three literals. Most have hard clauses too, of three."""
    variables = max(3, variables // 2)
    rows = _Rows()

    def add_clauses(count: int, size: int, is_hard: bool) -> None:
        signs = rng.choice([-1, 1], (count, size))
        weights = math.inf if is_hard else rng.integers(1, rng.choice([1, 100]) + 1, count)
        chosen = _distinct(rng, variables, count, size)
        rows.add(chosen, 1 - (signs < 0).sum(1), coefficients=signs, weights=weights)

    size = int(rng.integers(2, 4))
    add_clauses(round(variables * size * _between(rng, 1.5, 3)), size, is_hard=False)
    add_clauses(round(variables * rng.choice([0, 1, 2.5, 3.5])), 3, is_hard=True)
    return rows.program(np.zeros(variables))


FAMILIES: dict[str, Callable[[Generator, int], BinaryProgram]] = {
    family.__name__: family
    for family in (
        cover,
        unicost_cover,
        independent_set,
        auction,
        knapsack,
        roster,
        partition,
        facility,
        maxsat,
    )
}
# In a covering program, each variable's rows all pull against its cost. A packing is a covering by
# what is left out. Plain covers count twice, since they vary most.
GROUPS = {
    "mixed": list(FAMILIES),
    "covering": ["cover", "cover", "unicost_cover", "independent_set", "auction", "knapsack"],
    "general": ["roster", "partition", "facility", "maxsat"],
}
