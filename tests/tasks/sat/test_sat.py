from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pysat.solvers import Cadical153
from scipy.stats import chisquare

from openlm import InputError
from openlm.core.noise import Noise
from openlm.core.solver import Batch, Context
from openlm.evaluation.sets import CPU, GeneratedSet
from openlm.learn.objectives import weighted_loss
from openlm.rollout.explore import PolicySolver, explore
from openlm.tasks.sat import fused, heuristics, search
from openlm.tasks.sat.formulas import Formula, collate
from openlm.tasks.sat.generator import uniform_formula
from openlm.tasks.sat.metrics import MedianFlips
from openlm.tasks.sat.solvers import Novelty, ProbSAT, WalkSAT
from openlm.tasks.sat.task import SAT, Verdicts
from tests.helpers import lively_network, noise_for, read_json, read_lines
from tests.tasks.openxor.test_fast_paths import assert_same_loss_and_gradient
from tests.tasks.sat.test_dimacs import SATLIB, clauses_of, needs_satlib

SEARCHES = [
    (WalkSAT(), 1),
    (ProbSAT(), 1),
    (Novelty(walk=0.2), 1),
    (PolicySolver(), 1),
    (PolicySolver(), 3),
]

literals = st.integers(-6, 6).filter(bool)
clause_lists = st.lists(st.lists(literals, min_size=1, max_size=5), max_size=30)
batches = st.lists(clause_lists | st.just([[1], []]), min_size=1, max_size=4)


def formula_of(clauses):
    flat = np.array([literal for clause in clauses for literal in clause], np.int32)
    return Formula(7, flat, np.array(list(map(len, clauses)), np.int32))


def batch_of(formulas):
    return Batch(collate(formulas, CPU), noise_for(len(formulas)), list(range(len(formulas))))


def false_clauses(clauses, model):
    return {number for number, clause in enumerate(clauses) if not set(clause) & set(model)}


@given(batches)
def test_incremental_counts_equal_counts_made_afresh(drawn):
    batch = batch_of(list(map(formula_of, drawn)))
    formulas = batch.instances
    state = search.start(formulas, batch.noise)
    for step in range(8):
        seen = search.examine(formulas, state)
        solved = SAT().verify(formulas, SAT().answers(formulas, state)).solved
        for row, clauses in enumerate(drawn):
            model = formulas.model(row, state.assignment[row]).tolist()
            proper = [set(one) for one in clauses if not any(-literal in one for literal in one)]
            counts = [len(clause & set(model)) for clause in proper]
            assert state.true_counts[row, : len(proper)].tolist() == counts
            false = false_clauses(clauses, model)
            assert (int(state.unsatisfied[row]), bool(solved[row])) == (len(false), not false)
            for slot in (state.candidates[row] >= 0).nonzero()[:, 0]:
                flipped = state.assignment[row].clone()
                flipped[state.candidates[row, slot] >> 1] ^= 1
                after = false_clauses(clauses, formulas.model(row, flipped).tolist())
                assert int(seen.breaks[row, slot]) == len(after - false)
                assert int(seen.makes[row, slot]) == len(false - after) > 0
        state = search.flip(formulas, state, step % seen.available.sum(1))


def assert_same_flips(solver, depth, batch, flips):
    task = SAT(max_flips=flips)
    network = lively_network(task, depth=depth)
    kernel, tensors = (
        solver.solve(Context(task, network, True, path), batch) for path in ("auto", "step")
    )
    assert torch.equal(kernel.flips, tensors.flips)
    assert torch.equal(kernel.assignment, tensors.assignment)
    assert torch.equal(kernel.unsatisfied == 0, task.verify(batch.instances, kernel).solved)


@pytest.mark.parametrize(("solver", "depth"), SEARCHES)
@given(batches)
def test_the_kernel_makes_the_flips_of_the_tensors_on_odd_formulas(solver, depth, drawn):
    assert_same_flips(solver, depth, batch_of(list(map(formula_of, drawn))), 16)


@pytest.mark.parametrize(("solver", "depth"), SEARCHES)
def test_the_kernel_makes_the_flips_of_the_tensors_on_long_searches(solver, depth, monkeypatch):
    monkeypatch.setattr(fused, "_SLICE", 37)
    sizes = [(20, 91)] * 6 + [(40, 200), (2500, 10_000)]
    formulas = [uniform_formula(noise_for(1, seed), *size) for seed, size in enumerate(sizes)]
    assert_same_flips(solver, depth, batch_of(formulas), 400)


@pytest.mark.parametrize(("solver", "depth"), SEARCHES[1:4])
def test_the_kernel_makes_the_flips_of_the_tensors_on_large_formulas(solver, depth):
    """The first spans regions of the bit set, and the second's literals fill many chunks."""
    formulas = [uniform_formula(noise_for(1), *size) for size in [(40_000, 140_000), (12, 900)]]
    assert_same_flips(solver, depth, batch_of(formulas), 60)


def test_the_deadline_ends_a_slice_that_has_begun(monkeypatch):
    monkeypatch.setattr(fused, "_SLICE", 2**30)
    batch, network = batch_of([formula_of([[1], [-1]])]), lively_network(SAT(), depth=1)
    answers = fused.search(batch.instances, network, batch.noise, 2**30, deadline=0)
    assert answers.flips < 2**30


def test_the_kernel_records_what_the_tensors_see():
    task = SAT(train_flips=150)
    network = lively_network(task, depth=1)
    batch = GeneratedSet(task, 0, "train", 15, 4.26, 10).batch(range(10))
    both = [
        explore(Context(task, network, True, p), batch.instances, batch.noise)
        for p in ("auto", "step")
    ]
    assert torch.equal(both[0].rewards.nan_to_num(9), both[1].rewards.nan_to_num(9))
    advantages = torch.linspace(-1, 1, 150).view(10, 15) / 100
    assert_same_loss_and_gradient(
        network, *(weighted_loss(network, e.credit(advantages)) for e in both)
    )


def test_training_refuses_to_pad_without_bound():
    long = Formula(
        9000, np.array([1, -1, *range(2, 9001)], np.int32), np.array([1, 1, 8999], np.int32)
    )
    task, batch = SAT(), batch_of([long]).repeat(SAT(), 8)
    with pytest.raises(InputError, match="longest clause, here 8,999"):
        explore(Context(task, lively_network(task, depth=1), True), batch.instances, batch.noise)


def chances(rule, parameters, breaks, makes=(1, 1, 1), last_flip=(0, 0, 0)):
    breaks, makes, last_flip = (
        torch.tensor([[*column, 0]]) for column in (breaks, makes, last_flip)
    )
    available = torch.tensor([[True, True, True, False]])
    candidates = search.Candidates(available, breaks, makes, breaks, makes, last_flip, last_flip)
    *shares, padding = rule(candidates, *parameters)[0].tolist()
    assert padding == 0
    return pytest.approx(shares)


def test_the_classic_rules():
    assert chances(heuristics.walksat, (0.6, 0), (0, 2, 0)) == [0.5, 0, 0.5]
    assert chances(heuristics.walksat, (0.6, 0), (3, 1, 2)) == [0.2, 0.6, 0.2]
    assert chances(heuristics.probsat, (1, 2), (0, 1, 1)) == [4 / 6, 1 / 6, 1 / 6]
    novelty = heuristics.novelty
    assert chances(novelty, (0.6, 0), (1, 2, 3), (1, 3, 1), last_flip=(9, 5, 1)) == [0, 1, 0]
    assert chances(novelty, (0.6, 0), (0, 2, 1), last_flip=(9, 5, 1)) == [0.4, 0, 0.6]
    assert chances(novelty, (0.6, 0.3), (1, 1, 1), last_flip=(9, 2, 5)) == [0.1, 0.8, 0.1]


def test_generated_formulas_are_uniform_3_sat_and_satisfiable():
    clauses = clauses_of(uniform_formula(Noise(torch.tensor([1])), 4, 20_000))
    counts = Counter(map(tuple, clauses))
    assert len(counts) == 4 * 3 * 2 * 8
    assert chisquare(list(counts.values())).pvalue > 0.001
    for formula in GeneratedSet(SAT(), 0, "test", 20, 5, 20).batch(range(20)).instances.sources:
        with Cadical153(bootstrap_with=clauses_of(formula)) as solver:
            assert (len(formula.sizes), solver.solve()) == (100, True)


def test_median_flips_counts_an_unsolved_try_as_the_limit():
    metric = MedianFlips(tries=3, max_flips=100)
    solved = torch.tensor([True, True, True, True, False, False])
    assert metric(Verdicts(solved, torch.tensor([1, 9, 2, 5, 0, 0]))) == (2 + 100) / 2


def evaluate(openlm, folder, *overrides):
    openlm("evaluate", "task=sat", "logger=csv", f"hydra.run.dir={folder}", *overrides).ok()
    return read_json(f"{folder}/metrics.json")


def test_evaluating_a_folder(openlm):
    Path("cnf").mkdir()
    Path("cnf/a.cnf").write_text("p cnf 3 2\n1 0\n-1 3 0\n")
    Path("cnf/b.cnf").write_text("p cnf 1 2\n1 0\n-1 0\n")
    metrics = evaluate(
        openlm, "e", "ckpt_path=bundled", "data.test_path=cnf", "task.tries=4", "task.max_flips=50"
    )
    names = ("instances", "solved_rate", "median_flips", "flips_per_second", "seconds_per_instance")
    assert set(metrics) == {f"test/{name}" for name in names}
    assert (metrics["test/instances"], metrics["test/solved_rate"]) == (2, 0.5)
    first, second = read_lines("e/predictions.jsonl")
    assert (first["id"], first["assignment"], first["status"]) == ("a.cnf", [1, -2, 3], "solved")
    assert (second["status"], second["flips"]) == ("gave_up", [None] * 4)


def test_a_short_training_beats_probsat_on_fresh_formulas(openlm):
    test = ["data.test_length=50", "data.test_size=40"]
    short = [
        "trainer.max_steps=60",
        "data.train_size=200",
        "data.curve_lengths=[]",
        "data.val_size=8",
    ]
    openlm("train", "task=sat", *test, *short, "logger=csv", "hydra.run.dir=runs/train").ok()
    learned = read_json("runs/train/metrics.json")["test/median_flips"]
    assert 1.3 * learned < evaluate(openlm, "runs/e", *test, "solver=probsat")["test/median_flips"]
    assert "median flips" in openlm("report", "runs").ok().out


@needs_satlib
def test_on_uf100_the_baselines_are_sound_and_the_bundled_policy_beats_them(openlm):
    def run(solver):
        metrics = evaluate(
            openlm,
            solver,
            f"solver={solver}",
            "ckpt_path=bundled",
            f"data.test_path={SATLIB}/uf100-430",
        )
        return metrics["test/median_flips"]

    flips = {solver: run(solver) for solver in ("walksat", "probsat", "novelty")}
    assert flips == pytest.approx({"walksat": 1792, "probsat": 1680, "novelty": 721}, rel=0.2)
    assert run("policy") <= min(flips["probsat"] / 3, flips["novelty"] / 1.4)
