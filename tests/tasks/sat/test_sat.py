import itertools
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pysat.solvers import Cadical153
from scipy.stats import chisquare

import openlm as api
from openlm.core.batch import Batch, Context
from openlm.core.noise import Noise
from openlm.evaluation.sets import CPU, GeneratedSet
from openlm.kernels.nogoods.layout import Kind
from openlm.problems.sat.formulas import Formula
from openlm.search.metrics import MedianFlips
from openlm.search.problems import NogoodBatch
from openlm.search.rules import Rule
from openlm.search.tries import Verdicts
from openlm.tasks.sat.generator import uniform_formula
from openlm.tasks.sat.solvers import PAWS, ProbSAT
from openlm.tasks.sat.task import SAT
from tests.helpers import ROOT, needs_data, noise_for, read_json, read_lines
from tests.tasks.sat.test_dimacs import SATLIB, clauses_of, model_of

literals = st.integers(-6, 6).filter(bool)
clause_lists = st.lists(st.lists(literals, min_size=1, max_size=4), max_size=24)
UNSATISFIABLE = "p cnf 2 4\n1 2 0\n-1 2 0\n1 -2 0\n-1 -2 0\n"


def formula_of(clauses):
    flat = np.array([literal for clause in clauses for literal in clause], np.int32)
    return Formula(6, flat, np.array(list(map(len, clauses)), np.int32))


def false_clauses(clauses, values):
    model = {v + 1 if value else -v - 1 for v, value in enumerate(values)}
    return sum(not set(clause) & model for clause in clauses)


@pytest.mark.parametrize("solver", [ProbSAT(), PAWS()])
@given(clause_lists | st.just([[1], []]), st.booleans())
def test_a_search_solves_just_the_satisfiable_formulas(solver, clauses, simplify):
    task = SAT(max_flips=3000, simplify=simplify)
    batch = Batch(NogoodBatch.of([formula_of(clauses)], task.encode, CPU), noise_for(1))
    answers = solver.solve(Context(task), batch)
    least = min(false_clauses(clauses, values) for values in itertools.product((0, 1), repeat=6))
    left = false_clauses(clauses, answers.assignment[0].tolist())
    assert task.verify(batch.instances, answers).violated == left
    assert (left == 0) == (least == 0)
    assert not (batch.instances.indexed.indexes[0].refuted and least == 0)


def test_simplifying_propagates_units_and_sets_pure_literals():
    clauses = [[1], [-1, 2], [-2, 3, 4], [-3, -4], [5, 3], [5, -3], [-1, 6, -6]]
    (index,) = NogoodBatch.of([formula_of(clauses)], SAT(simplify=True).encode, CPU).indexed.indexes
    assert (index.original_ids.tolist(), index.sizes.tolist()) == ([2, 3], [2, 2])
    assert index.background[[0, 1, 4]].tolist() == [1, 1, 1]


@pytest.mark.parametrize(("size", "base"), [(4, 2.85), (5, 3.7), (6, 5.1), (7, 5.4), (9, 5.4)])
def test_probsat_takes_its_authors_rule_for_the_clause_length(size, base):
    formulas = [uniform_formula(noise_for(1), 20, 5, k) for k in (3, size)]
    problems = NogoodBatch.of(formulas, SAT().encode, CPU)
    assert ProbSAT().rule(problems, 0) == Rule(Kind.POLYNOMIAL, epsilon=0.9, exponent=2.06)
    assert ProbSAT().rule(problems, 1) == Rule(Kind.EXPONENTIAL, base=base)


def test_generated_formulas_are_uniform_and_the_small_ones_satisfiable():
    for size, kinds in ((3, 4 * 3 * 2 * 8), (4, 4 * 3 * 2 * 16)):
        counts = Counter(map(tuple, clauses_of(uniform_formula(noise_for(1), 4, 20_000, size))))
        assert len(counts) == kinds
        assert chisquare(list(counts.values())).pvalue > 0.001
    for formula in GeneratedSet(SAT(), 0, "test", 20, 5, 20).batch(range(20)).instances.sources:
        with Cadical153(bootstrap_with=clauses_of(formula)) as solver:
            assert (len(formula.sizes), solver.solve()) == (100, True)


def test_a_large_formula_is_generated_without_a_solver(monkeypatch):
    monkeypatch.setattr("pysat.solvers.Minisat22", None)
    formula = SAT(clause_size=5)._formula(1, 100_000, 3)
    variables = np.sort(abs(formula.literals).reshape(-1, 5))
    assert (len(variables), variables.min(), variables.max()) == (300_000, 1, 100_000)
    assert np.diff(variables).all()
    few = uniform_formula(Noise(torch.tensor([1])).fork(0), 100_000, 10, 5)
    assert (formula.literals[:50] == few.literals).all()


def test_median_flips_counts_an_unsolved_try_as_the_limit():
    solved, steps = torch.tensor([1, 1, 1, 1, 0, 0]).bool(), torch.tensor([1, 9, 2, 5, 0, 0])
    verdicts = Verdicts(solved, ~solved, steps, torch.full((6,), 100))
    assert MedianFlips(tries=3)(verdicts) == (2 + 100) / 2


def evaluate(openlm, folder, *overrides):
    openlm("evaluate", "task=sat", "logger=csv", f"hydra.run.dir={folder}", *overrides).ok()
    return read_json(f"{folder}/metrics.json")


def test_evaluating_a_folder(openlm):
    Path("cnf").mkdir()
    Path("cnf/a.cnf").write_text("p cnf 3 2\n1 0\n-1 3 0\n")
    Path("cnf/b.cnf").write_text(UNSATISFIABLE)
    given = ["data.test_path=cnf", "task.tries=4"]
    metrics = evaluate(openlm, "e", *given, "ckpt_path=bundled", "task.max_flips=50")
    names = "instances solved_rate median_flips flips_per_second seconds_per_instance"
    assert set(metrics) == {f"test/{name}" for name in [*names.split(), "mean_unsatisfied"]}
    assert [metrics[f"test/{x}"] for x in ("solved_rate", "mean_unsatisfied")] == [0.5, 0.5]
    first, second = read_lines("e/predictions.jsonl")
    assert (first["id"], first["assignment"], first["status"]) == ("a.cnf", [1, -2, 3], "solved")
    assert (second["status"], second["flips"]) == ("gave_up", [None] * 4)
    assert (second["assignment"], len(second["best_assignment"])) == (None, 2)
    assert second["unsatisfied"] == 1

    assert evaluate(openlm, "c", *given, "solver=cadical")["test/solved_rate"] == 0.5
    statuses = [line["status"] for line in read_lines("c/predictions.jsonl")]
    assert statuses == ["solved", "unsatisfiable"]


def test_unsatisfiable_is_said_only_with_a_proof(openlm):
    Path("hard.cnf").write_text(UNSATISFIABLE)
    Path("units.cnf").write_text("p cnf 2 3\n1 0\n-1 2 0\n-2 0\n")
    result = openlm("solve", "hard.cnf", "--solver", "cadical")
    assert (result.code, result.out) == (20, "s UNSATISFIABLE\n")
    for solver in ("policy", "paws"):
        result = openlm("solve", "units.cnf", "--solver", solver)
        assert (result.code, result.out) == (20, "s UNSATISFIABLE\n")
    result = openlm("solve", "hard.cnf", "--max-flips=9").ok()
    assert "leaves 1 clauses unsatisfied" in result.err
    Path("easy.cnf").write_text("p cnf 2 2\n1 0\n-1 -2 0\n")
    assert model_of(openlm("solve", "easy.cnf", "--solver", "cadical")) == [1, -2]


def test_a_short_training_beats_probsat_on_fresh_formulas():
    policy = api.train(
        "sat", objective="reinforce", length=50, steps=50, settings={"data.train_size": 200}
    )
    learned, classic = (
        api.evaluate(*given, length=50, count=40, **more)["test/median_flips"]
        for *given, more in ((policy, {}), ("sat", {"solver": "probsat"}))
    )
    assert 1.3 * learned < classic


@pytest.mark.parametrize("variables", [4, 9, 50, 600])
def test_a_structured_formula_is_satisfiable_and_within_its_size(variables):
    task = SAT(formulas="coloring")
    for key in range(12):
        formula = task._formula(key, variables, 0)
        assert variables - 16 < np.abs(formula.literals).max() == formula.variables <= variables
        with Cadical153(bootstrap_with=clauses_of(formula)) as solver:
            assert solver.solve()


def test_solve_picks_a_bundled_policy_by_the_clauses_unless_it_is_given_one(openlm):
    Path("even.cnf").write_text("p cnf 3 2\n1 2 0\n-1 3 0\n")
    Path("mixed.cnf").write_text("p cnf 3 2\n1 2 0\n-1 -2 3 0\n")
    given = ["mixed.cnf", "--ckpt", ROOT / "openlm/bundled/sat.ckpt"]
    results = [openlm("solve", *words) for words in (["even.cnf"], ["mixed.cnf"], given)]
    assert [result.code for result in results] == [10, 10, 10]
    assert ["for structured formulas" in result.err for result in results] == [False, True, False]


@needs_data
def test_on_uf100_the_baselines_are_sound_and_the_bundled_policy_beats_them():
    def run(solver):
        return api.evaluate("sat", SATLIB / "uf100-430", solver=solver)["test/median_flips"]

    flips = {solver: run(solver) for solver in ("walksat", "probsat", "novelty")}
    assert flips == pytest.approx({"walksat": 1792, "probsat": 1680, "novelty": 721}, rel=0.2)
    assert run("paws") < flips["probsat"] / 1.5
    assert run("policy") < flips["probsat"] / 2


@needs_data
def test_the_bundled_policy_solves_a_logistics_plan(openlm):
    assert model_of(openlm("solve", SATLIB / "planning/logistics.b.cnf.xz", "--max-flips=3000000"))


def test_cadical_is_not_described_as_a_local_search(openlm):
    Path("hard.cnf").write_text(UNSATISFIABLE)
    result = openlm("solve", "hard.cnf", "--solver=cadical", "--time-limit=0").ok()
    assert result.out == "s UNKNOWN\n"
    assert "flips" not in result.err
    assert "assignment" not in result.err
