"""Models as PuLP and Pyomo write them agree with brute force on the model itself."""

import itertools
import operator
import random
from dataclasses import dataclass
from fractions import Fraction

import pulp
import pyomo.environ as pyomo
import pytest

import openlm as api

RELATIONS = [operator.le, operator.ge, operator.eq]


@dataclass
class Model:
    costs: list[Fraction]
    constant: Fraction
    maximize: bool
    rows: list  # each is its coefficients, a constant on the left, a relation and a bound

    @classmethod
    def drawn(cls, seed):
        rng = random.Random(seed)

        def numbers(count):
            unit = rng.choice([1, 3, 7, 10, 60])
            return [
                Fraction(rng.choice([-1, 1, 1]) * rng.randint(1, 9), unit) for _ in range(count)
            ]

        planted = [rng.randint(0, 1) for _ in range(6)]
        rows = []
        for _ in range(rng.randint(1, 3)):
            *coefficients, left, miss = numbers(8)
            bound = dot(coefficients, planted) + left + miss * (rng.random() < 0.3)
            rows.append((coefficients, left, rng.choice(RELATIONS), bound))
        *costs, constant = numbers(7)
        return cls(costs, constant, seed % 2 == 1, rows)

    def optimum(self):
        costs = [
            dot(self.costs, x) + self.constant
            for x in itertools.product((0, 1), repeat=6)
            if all(holds(dot(row, x) + left, bound) for row, left, holds, bound in self.rows)
        ]
        return (max if self.maximize else min)(costs, default=None)

    def over(self, x):
        """The cost and the rows in a tool's variables, with floats as a user would give them."""
        rows = [
            holds(dot(map(float, row), x) + float(left), float(bound))
            for row, left, holds, bound in self.rows
        ]
        return dot(map(float, self.costs), x) + float(self.constant), rows


def dot(numbers, values):
    return sum(number * value for number, value in zip(numbers, values, strict=True))


def write_with_pulp(model, path):
    problem = pulp.LpProblem("model", pulp.LpMaximize if model.maximize else pulp.LpMinimize)
    cost, rows = model.over([problem.add_variable(f"x{n}", cat="Binary") for n in range(6)])
    for part in (cost, *rows):
        problem += part
    (problem.writeLP if path.suffix == ".lp" else problem.writeMPS)(str(path))


def write_with_pyomo(model, path):
    problem = pyomo.ConcreteModel()
    problem.x = pyomo.Var(range(6), domain=pyomo.Binary)
    cost, rows = model.over(list(problem.x.values()))
    problem.cost = pyomo.Objective(expr=cost, sense=-1 if model.maximize else 1)
    problem.rows = pyomo.ConstraintList()
    for row in rows:
        problem.rows.add(row)
    problem.write(str(path), io_options={"symbolic_solver_labels": len(rows) > 1})


@pytest.mark.parametrize("suffix", [".lp", ".mps"])
@pytest.mark.parametrize("write", [write_with_pulp, write_with_pyomo])
def test_the_optimum_is_that_of_the_model(tmp_path, write, suffix):
    models = list(map(Model.drawn, range(40)))
    for number, model in enumerate(models):
        write(model, tmp_path / f"{number}{suffix}")
    proved = api.predict("binary_program", tmp_path, solver="highs")
    searched = api.predict("binary_program", tmp_path, max_flips=2000)
    for model, line, other in zip(models, proved, searched, strict=True):
        if (best := model.optimum()) is None:
            assert (line["status"], other["cost"]) == ("unsatisfiable", None)
            continue
        best -= model.constant * (write is write_with_pulp)  # PuLP does not write it
        assert line["status"] == "optimal", line
        assert [line["cost"], other["cost"]] == pytest.approx([float(best)] * 2, abs=1e-9)
