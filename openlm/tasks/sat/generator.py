"""Uniform random k-SAT. A small formula is kept only if a complete solver finds it satisfiable.

Planting a solution would be quicker, but gives an easier distribution. The solver's verdict only
filters formulas: its assignment is never read.
"""

from functools import lru_cache

import numpy as np
import torch

from openlm.core.errors import InputError, import_extra
from openlm.core.noise import Noise
from openlm.problems.sat.formulas import Formula

MOST_VARIABLES = 1_000_000
# By clause length, the most variables that are filtered. Past them, one verdict can take minutes.
MOST_FILTERED = {2: 300, 3: 300, 4: 80, 5: 50, 6: 35, 7: 28, 8: 24, 9: 22, 10: 20}
_DRAWS = 1000
_AT_ONCE = 2**18  # clauses
_CONFLICTS = 10_000  # of the solver, between chances to heed a signal


def random_formula(key: int, variables: int, clauses: int, clause_size: int) -> Formula:
    if variables <= MOST_FILTERED[clause_size]:
        return _satisfiable_formula(key, variables, clauses, clause_size)
    return uniform_formula(Noise(torch.tensor([key])).fork(0), variables, clauses, clause_size)


def uniform_formula(noise: Noise, variables: int, clauses: int, clause_size: int = 3) -> Formula:
    """From the one row of `noise`: distinct variables in each clause, each negated or not."""
    bounds = np.array([*range(variables, variables - clause_size, -1), 2**clause_size])
    literals = np.empty((clauses, clause_size), np.int32)
    for first in range(0, clauses, _AT_ONCE):
        own = literals[first : first + _AT_ONCE]
        words = noise.words(len(own) * len(bounds), first * len(bounds)).numpy().view(np.uint64)
        draws = (words >> np.uint64(1)).view(np.int64).reshape(-1, len(bounds)) % bounds
        for column in range(1, clause_size):  # a draw skips the variables taken before it
            for taken in np.sort(draws[:, :column]).T:
                draws[:, column] += draws[:, column] >= taken
        own[:] = (draws[:, :-1] + 1) * (1 - 2 * (draws[:, -1:] >> np.arange(clause_size) & 1))
    return Formula(variables, literals.ravel(), np.full(clauses, clause_size, np.int32))


@lru_cache(maxsize=2**14)  # holds the training pool
def _satisfiable_formula(key: int, variables: int, clauses: int, clause_size: int) -> Formula:
    solvers = import_extra("pysat.solvers", "sat", "generating satisfiable formulas")
    for draw in range(_DRAWS):
        formula = uniform_formula(
            Noise(torch.tensor([key])).fork(draw), variables, clauses, clause_size
        )
        # Of PySAT's solvers, MiniSat is the quickest on formulas this small.
        with solvers.Minisat22(
            bootstrap_with=formula.literals.reshape(-1, clause_size).tolist()
        ) as solver:
            verdict = None
            while verdict is None:
                solver.conf_budget(_CONFLICTS)
                verdict = solver.solve_limited(expect_interrupt=True)  # so it leaves Ctrl-C to us
        if verdict:
            return formula
    raise InputError(
        f"none of {_DRAWS} random formulas of {variables} variables and {clauses} clauses is "
        "satisfiable: lower the density, which is clauses per variable"
    )
