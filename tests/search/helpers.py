from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

from openlm.core.batch import Batch
from openlm.evaluation.sets import CPU
from openlm.search import Nogoods, SearchTask
from openlm.search.problems import NogoodBatch
from openlm.search.rules import Rule
from openlm.search.solver import RuleSolver
from tests.helpers import noise_for


@dataclass(frozen=True)
class Raw(SearchTask):
    """An instance is (variables, values, nogoods as lists of pairs, fixed values)."""

    name = "raw"

    def instance(self, rng, length, density):
        return random_problem(int(rng.integers(99)), length, 3, round(length * density), 2)

    def encode(self, instance):
        variables, values, nogoods, fixed = instance
        pairs = np.array([pair for nogood in nogoods for pair in nogood], int).reshape(-1, 2)
        return Nogoods(variables, values, *pairs.T, list(map(len, nogoods)), fixed)

    def violations(self, instance, assignments):
        return np.array([len(violated(instance, row)) for row in assignments.tolist()])


@dataclass(frozen=True)
class Cooling(Raw):
    name = "cooling"
    sees_progress = True


@dataclass
class ByRule(RuleSolver):
    chosen: Rule

    def rule(self, problems, number):
        return self.chosen


def violated(instance, values):
    return {n for n, nogood in enumerate(instance[2]) if all(values[v] == x for v, x in nogood)}


def random_problem(seed, variables, values, count, length):
    rng = np.random.default_rng(seed)
    pairs = np.stack([rng.integers(n, size=(count, length)) for n in (variables, values)], -1)
    return variables, values, pairs.tolist(), None


@st.composite
def odd_problems(draw):
    """With repeated and contradicting literals, empty nogoods, and fixed and unused variables."""
    variables, values = draw(st.integers(1, 7)), draw(st.sampled_from([1, 2, 2, 3, 5]))
    pair = st.tuples(st.integers(0, variables - 1), st.integers(0, values - 1))
    nogoods = draw(st.lists(st.lists(pair, min_size=1, max_size=5), max_size=40))
    fixed = st.lists(st.integers(-6, values - 1), min_size=variables, max_size=variables)
    return (
        variables,
        values,
        nogoods + [[]] * (draw(st.integers(0, 9)) == 0),
        draw(st.none() | fixed),
    )


def batch_of(task, instances, device=CPU):
    noise = noise_for(len(instances), device=device)
    return Batch(NogoodBatch.of(instances, task.encode, device), noise, list(range(len(instances))))
