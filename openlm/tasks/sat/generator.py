"""Uniform random 3-SAT, kept when a complete solver finds it satisfiable.

Planting a solution would be quicker, but gives an easier distribution. The solver's verdict only
filters formulas: its assignment is never read.
"""

from functools import lru_cache

import numpy as np
import torch

from openlm.core.errors import InputError, import_extra
from openlm.core.noise import Noise
from openlm.tasks.sat.formulas import Formula

MAX_GENERATED_VARIABLES = 300  # past this, deciding one formula can take minutes
_DRAWS = 1000


def uniform_formula(noise: Noise, variables: int, clauses: int) -> Formula:
    """From the one row of `noise`: three distinct variables a clause, each negated or not."""
    bounds = torch.tensor([variables, variables - 1, variables - 2, 8]).repeat(clauses)
    first, second, third, signs = noise.below(bounds).view(clauses, 4).numpy().T
    second = second + (second >= first)
    third = third + (third >= np.minimum(first, second))
    third = third + (third >= np.maximum(first, second))
    negated = signs[:, None] >> np.arange(3) & 1
    literals = (np.stack([first, second, third], 1) + 1) * (1 - 2 * negated)
    return Formula(variables, literals.astype(np.int32).ravel(), np.full(clauses, 3, np.int32))


@lru_cache(maxsize=2**14)  # holds the training pool
def satisfiable_formula(key: int, variables: int, clauses: int) -> Formula:
    solvers = import_extra("pysat.solvers", "sat", "generating satisfiable formulas")
    for draw in range(_DRAWS):
        formula = uniform_formula(Noise(torch.tensor([key])).fork(draw), variables, clauses)
        # Of PySAT's solvers, MiniSat is the quickest on formulas this small.
        with solvers.Minisat22(bootstrap_with=formula.literals.reshape(-1, 3).tolist()) as solver:
            if solver.solve():
                return formula
    raise InputError(
        f"none of {_DRAWS} random formulas of {variables} variables and {clauses} clauses is "
        "satisfiable: lower the density, which is clauses per variable"
    )
