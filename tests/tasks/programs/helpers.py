"""Small odd programs, and their optima by brute force."""

import itertools
import math
from fractions import Fraction

import numpy as np
import torch

from openlm.configuration.composer import compose
from openlm.core.batch import Batch
from openlm.core.network import build_network
from openlm.core.noise import Noise
from openlm.networks.additive import Additive
from openlm.problems.programs.encoding import whole_rows
from openlm.search import BinaryProgram
from openlm.search.programs.batch import ProgramBatch
from openlm.tasks.binary_program.task import BinaryPrograms

# One problem in each format. Its optimum is 4, with only the second variable at 1.
WCNF = "c a comment\nh 1 2 0\nh 2 3 0\n3 -1 0\n4 -2 0\n2 -3 0\n"
OLD_WCNF = "p wcnf 3 5 10\n10 1 2 0\n10 2 3 0\n3 -1 0\n4 -2 0\n2 -3 0\n"
OPB = (
    "* #variable= 3 #constraint= 2\nmin: +3 x1 +4 x2 +2 x3 ;\n"
    "+1 x1 +1 x2 >= 1 ;\n+1 x2 +1 x3 >= 1 ;\n"
)
WBO = (
    "soft: 10 ;\n[3] -1 x1 >= 0 ;\n[4] -1 x2 >= 0 ;\n[2] -1 x3 >= 0 ;\n"
    "+1 x1 +1 x2 >= 1 ;\n+1 x2 +1 x3 >= 1 ;\n"
)
LP = (
    "Minimize\n obj: 3 x1 + 4 x2 + 2 x3\nSubject To\n a: x1 + x2 >= 1\n b: x2 + x3 >= 1\n"
    "Binary\n x1 x2 x3\nEnd\n"
)
MPS = (
    "NAME cover\nROWS\n N obj\n G a\n G b\nCOLUMNS\n x1 obj 3 a 1\n x2 obj 4 a 1\n x2 b 1\n"
    " x3 obj 2 b 1\nRHS\n rhs a 1 b 1\nBOUNDS\n BV bnd x1\n BV bnd x2\n BV bnd x3\nENDATA\n"
)
SAMPLES = {
    "a.wcnf": WCNF,
    "old.wcnf": OLD_WCNF,
    "a.opb": OPB,
    "a.wbo": WBO,
    "a.lp": LP,
    "a.mps": MPS,
}


def odd_program(seed, variables=7, rows=6, decimals=False):
    """Rows of every kind, hard and soft: clauses, counts, weighted sums, equalities and ranges."""
    rng = np.random.default_rng(seed)
    unit = 10 if decimals else 1
    largest = rng.choice([1, 1, 9], (rows, 1))
    matrix = rng.integers(-largest, largest + 1, (rows, variables))
    matrix *= rng.random((rows, variables)) < min(0.7, 8 / variables)
    sums = matrix @ rng.integers(2, size=variables)
    lower = sums - rng.choice([0, 0, 1, math.inf, -1], rows, p=[0.3, 0.2, 0.2, 0.27, 0.03])
    upper = sums + rng.choice([0, 1, math.inf], rows)
    is_soft = rng.random(rows) < 0.4
    lower += is_soft * rng.integers(3, size=rows)
    return BinaryProgram(
        rng.integers(-9, 10, variables) * (rng.random(variables) < 0.7) / unit,
        matrix / unit,
        lower / unit,
        upper / unit,
        np.where(is_soft, rng.integers(0, 12, rows) / unit, math.inf),
        constant=int(rng.integers(-5, 5)),
        maximize=bool(rng.integers(2)),
    )


def plain_cost(program, values):
    """The definition, in fractions."""

    def exact(number):
        return Fraction(str(number)) if math.isfinite(number) else number

    def total(numbers):
        return sum(exact(x) for x, value in zip(numbers, values, strict=True) if value)

    cost = exact(program.constant) + total(program.costs)
    for row, coefficients in enumerate(program.matrix.toarray()):
        if not exact(program.lower[row]) <= total(coefficients) <= exact(program.upper[row]):
            if not program.is_soft[row]:
                return None
            cost += program.sign * exact(program.weights[row])
    return cost


def optimum(program):
    every = itertools.product((0, 1), repeat=program.variables)
    costs = [cost for values in every if (cost := plain_cost(program, values)) is not None]
    return (max if program.maximize else min)(costs, default=None)


def batch_of(programs, seed=0):
    numbers = torch.arange(len(programs))
    ids = list(map(str, numbers.tolist()))
    return Batch(ProgramBatch.of(programs, numbers.device), Noise.of(seed, "test", numbers), ids)


def soft_network(controls=0.0):
    """The usual terms with small weights, so that every move on offer has a chance."""
    settings = compose("train", {"task": "binary_program"})["model"]
    del settings["_target_"]
    network = build_network(Additive, BinaryPrograms().network_shape, settings)
    with torch.no_grad():
        network.weights += torch.linspace(-0.3, 0.3, 18).view(2, 9)
        network.weights /= 8
        network.free += torch.as_tensor(controls)
    return network


def write_opb(program, path):
    """For whole costs. Soft rows are written as in a .wbo file."""

    def terms(coefficients, variables):
        pairs = zip(coefficients, variables, strict=True)
        return " ".join(f"{coefficient:+} x{variable + 1}" for coefficient, variable in pairs)

    matrix, lower, upper = whole_rows(program)
    objective = terms(program.costs.tolist(), list(range(program.variables)))
    with path.open("w") as file:
        print(f"{'max' if program.maximize else 'min'}: {objective} ;", file=file)
        for row in np.flatnonzero(np.diff(matrix.indptr)):
            own = slice(*matrix.indptr[row : row + 2])
            weight = f"[{program.weights[row]}] " if program.is_soft[row] else ""
            left = weight + terms(matrix.data[own].tolist(), matrix.indices[own].tolist())
            if program.lower[row] > -np.inf:
                print(f"{left} >= {lower[row]} ;", file=file)
            if program.upper[row] < np.inf:
                print(f"{left} <= {upper[row]} ;", file=file)
