"""The tensor reference against plain Python, and both kernels against the reference."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from openlm import InputError
from openlm.core.batch import Context
from openlm.core.budget import Budget
from openlm.cuda import paths
from openlm.kernels import driver
from openlm.kernels.nogoods import indexed, indexing
from openlm.kernels.nogoods.layout import Kind
from openlm.rollout import PolicySolver, explore
from openlm.search import Nogoods, engine, gpu, reference
from openlm.search.nogood_wave import Wave
from openlm.search.rules import Rule
from tests.helpers import assert_same_loss_and_gradient, lively_network
from tests.search.helpers import (
    ByRule,
    Cooling,
    Raw,
    batch_of,
    odd_problems,
    random_problem,
    violated,
)

batches = st.lists(odd_problems(), min_size=1, max_size=4)
SEARCHES = {
    "walksat": (Raw(), ByRule(Rule(Kind.WALKSAT, noise=0.567)), 1),
    "polynomial": (Raw(), ByRule(Rule(Kind.POLYNOMIAL, epsilon=0.9, exponent=2.06)), 1),
    "exponential": (Raw(), ByRule(Rule(Kind.EXPONENTIAL, base=3.7)), 1),
    "novelty": (Raw(), ByRule(Rule(Kind.NOVELTY, noise=0.6, walk=0.2)), 1),
    "metropolis": (Raw(), ByRule(Rule(Kind.METROPOLIS, eta=0.4)), 1),
    "12 features": (Raw(features=12, stay=False), PolicySolver(), 1),
    "24 features": (Raw(), PolicySolver(), 1),
    "three picks, cooling": (Cooling(picks=3), PolicySolver(), 1),
    "three layers": (Raw(), PolicySolver(), 3),
}
LONG_SEARCHES = [
    random_problem(0, 20, 2, 100, 3),
    random_problem(1, 15, 2, 400, 5),
    random_problem(2, 30, 3, 330, 2),
    random_problem(3, 6, 21, 3000, 2),  # more moves than a warp has lanes
    random_problem(4, 600, 2, 2700, 3),  # two levels of the tree
]


@given(batches, st.integers(1, 2))
def test_the_references_counts_equal_counts_made_afresh(drawn, picks):
    task = Raw(picks=picks)
    batch = batch_of(task, drawn)
    problems, state = batch.instances, task.start(batch.instances, batch.noise)
    fewest = [math.inf] * len(drawn)
    for step in range(6):
        moves, now = (
            reference.examine(problems, picks, True, state),
            problems.assignments(state.value),
        )
        answers = task.answers(problems, state)
        for row, (instance, one) in enumerate(zip(drawn, problems.indexed.indexes, strict=True)):
            values = now[row].tolist()
            assert all(x < 0 or x == values[v] for v, x in enumerate(instance[3] or ()))
            before = violated(instance, values)
            fewest[row] = min(fewest[row], len(before))
            assert len(violated(instance, answers.assignment[row].tolist())) == fewest[row]
            assert len(before) == state.violated[row] or one.refuted
            for slot in moves.real[row].nonzero()[:, 0]:
                variable, value = divmod(int(state.new[row, slot]), 2**one.bits)
                moved = [
                    value if v == one.original_ids[variable] else x for v, x in enumerate(values)
                ]
                after = violated(instance, moved)
                assert moves.breaks[row, slot] == len(after - before)
                assert moves.makes[row, slot] == len(before - after) > 0
        state = task.apply(problems, state, 3 * step % moves.available.sum(1))


def answers_of(name, instances, flips, rollout="auto", mode="off", device="cpu"):
    task, solver, depth = SEARCHES[name]
    task, network = replace(task, max_flips=flips), lively_network(task, depth=depth).to(device)
    with paths.using(mode) as used:
        answers = solver.solve(
            Context(task, network, True, rollout), batch_of(task, instances, torch.device(device))
        )
    assert ("kernel" in used.ran) == (
        mode != "off" and rollout == "auto" and not solver.uses_policy
    )
    return vars(answers)


@pytest.mark.parametrize("name", SEARCHES)
@settings(max_examples=20)
@given(batches)
def test_all_three_make_the_same_moves_on_odd_problems(name, drawn):
    expected = answers_of(name, drawn, 12, "step")
    for mode in ("off", "emulate"):
        torch.testing.assert_close(answers_of(name, drawn, 12, mode=mode), expected, rtol=0, atol=0)


@pytest.mark.parametrize("name", SEARCHES)
def test_all_three_make_the_same_moves_on_long_searches(name, monkeypatch, capfd):
    expected = answers_of(name, LONG_SEARCHES, 160, "step")
    assert (expected["steps"] > 100).sum() >= 3
    monkeypatch.setattr(driver, "_SECONDS", 1e-9)
    monkeypatch.setattr(indexed, "_FIRST_STEPS", 200)
    monkeypatch.setenv("OPENLM_SANITIZE", "1")
    for mode, lanes in (("off", ""), ("emulate", ""), ("emulate", "reversed")):
        monkeypatch.setenv("OPENLM_LANES", lanes)
        torch.testing.assert_close(
            answers_of(name, LONG_SEARCHES, 160, mode=mode), expected, rtol=0, atol=0
        )
    assert "runtime error" not in capfd.readouterr().err


def test_a_tree_of_three_levels():
    large = [random_problem(0, 20_000, 2, 70_000, 3)]
    expected = answers_of("polynomial", large, 40, "step")
    for mode in ("off", "emulate"):
        torch.testing.assert_close(
            answers_of("polynomial", large, 40, mode=mode), expected, rtol=0, atol=0
        )


def test_the_reference_is_replayed_as_any_step_loop():
    expected = answers_of("three picks, cooling", LONG_SEARCHES[:3], 60)
    found = answers_of("three picks, cooling", LONG_SEARCHES[:3], 60, "step", "emulate")
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


@pytest.mark.cuda
@pytest.mark.parametrize("name", [x for x, one in SEARCHES.items() if not one[1].uses_policy])
def test_on_cuda_the_counts_are_exact_and_most_searches_are_the_cpus(name, monkeypatch):
    monkeypatch.setattr("openlm.search.gpu.SEARCHES_PER_THREAD", 0)
    instances = LONG_SEARCHES * 20
    ours, theirs = (
        answers_of(name, instances, 160, mode="auto", device="cuda"),
        answers_of(name, instances, 160),
    )
    assert [
        len(violated(*pair)) for pair in zip(instances, ours["assignment"].tolist(), strict=True)
    ] == ours["best"].tolist()
    assert (ours["assignment"] == theirs["assignment"]).all(1).float().mean() > 0.9


@pytest.mark.parametrize(
    "task", [Raw(features=12, stay=False, train_flips=70), Cooling(picks=2, train_flips=70)]
)
def test_a_kernel_records_what_the_reference_sees(task):
    network, batch = lively_network(task, depth=1), batch_of(task, LONG_SEARCHES[:3])
    plain = explore(Context(task, network, True, "step"), batch)
    fast = explore(Context(task, network, True), batch)
    assert torch.equal(fast.rewards.nan_to_num(9), plain.rewards.nan_to_num(9))
    assert torch.equal(fast.scores, plain.scores)
    advantages = torch.linspace(-1, 1, 21).view(3, 7) / 30
    assert_same_loss_and_gradient(
        network, *(one.credit(advantages).loss(network) for one in (fast, plain))
    )


def test_waves_and_a_move_from_the_gpu_to_the_cpu_change_nothing(monkeypatch, caplog):
    instances = [random_problem(seed, 20, 2, 5 * seed + 8, 3) for seed in range(8)]
    expected = answers_of("metropolis", instances, 300)
    assert len(expected["steps"].unique()) > 3
    monkeypatch.setattr(engine, "_CPU_WAVE", 1)
    torch.testing.assert_close(answers_of("metropolis", instances, 300), expected)
    monkeypatch.undo()
    monkeypatch.setattr(indexed, "_FIRST_STEPS", 100)
    monkeypatch.setattr(gpu, "fewest_searches", lambda: 8)
    moved, original = [], Wave._finish_on_cpu
    monkeypatch.setattr(Wave, "_finish_on_cpu", lambda *given: moved.append(original(*given)))
    torch.testing.assert_close(answers_of("metropolis", instances, 300, mode="emulate"), expected)
    assert moved
    with caplog.at_level("INFO", "openlm"), pytest.raises(AssertionError):  # no kernel runs
        answers_of("metropolis", instances[:7], 10, mode="emulate")
    assert "fewer than 8 searches go to the CPU cores" in caplog.text


@pytest.mark.parametrize("rollout", ["auto", "step"])
def test_a_deadline_ends_searches_with_their_best_so_far(rollout, ticking_clock):
    task = Raw(max_flips=2**35)
    batch = batch_of(task, [(1, 2, [[(0, 0)], [(0, 1)]], None)])
    batch = replace(batch, instances=replace(batch.instances, budget=Budget(seconds=0.3)))
    answers = PolicySolver().solve(
        Context(task, lively_network(task, depth=1), True, rollout), batch
    )
    assert 0 < answers.steps < 2**35
    assert answers.best == 1


def test_training_refuses_a_tape_without_bound():
    task = Raw()
    long = 9000, 2, [[(0, 0)], [(0, 1)], [(v, 0) for v in range(1, 9000)]], None
    with pytest.raises(InputError, match=r"here 9,000.*objective=es"):
        explore(
            Context(task, lively_network(task, depth=1), True),
            batch_of(task, [long]).repeat(task, 8),
        )


def test_the_training_reward_falls_when_solving_gets_slower():
    task = Raw()
    batch = batch_of(task, [random_problem(0, 20, 2, 80, 3)]).repeat(task, 40)
    context = Context(task, lively_network(task, depth=1), True)
    steps = PolicySolver().solve(replace(context, task=task.for_training()), batch).steps
    scores = explore(context, batch).scores[steps.argsort()]
    assert (scores.diff()[steps.sort().values[:-1] < 400] <= 0).all()
    assert scores[0] > scores[-1]


@pytest.mark.parametrize(
    "problem",
    [
        Nogoods(2, 2, [[0, 2]], 0),
        Nogoods(2, 2, [[0, -1]], 0),
        Nogoods(2, 2, [[0, 1]], 2),
        Nogoods(2, 2, [[0.5, 1]], 0),
        Nogoods(2, 2, [0, 1], 0),
        Nogoods(2, 2, [0, 1], 0, sizes=[3]),
        Nogoods(2, 2, [[0, 1]], 0, fixed=[2, -1]),
        Nogoods(2, 10**6, [[0, 1]], 0),
    ],
)
def test_an_encoding_that_a_kernel_could_not_survive_is_refused(problem):
    with pytest.raises(InputError):
        indexing.index(problem)


def test_a_nogood_past_the_longest_is_cut(monkeypatch):
    monkeypatch.setattr(indexing, "LONGEST", 3)
    one = indexing.index(Nogoods(6, 2, np.array([0, 1, 5, 4, 3, 2, 1]), 1, sizes=[2, 5]))
    assert (one.sizes.tolist(), (one.literals >> 1).tolist()) == ([2, 3], [0, 1, 5, 4, 3])


def chances(rule, breaks, makes=(1, 1, 1), last_move=(0, 0, 0)):
    """Measured over evenly spaced uniform numbers. The last is the chance to stay."""
    breaks, makes, last_move = (
        torch.tensor([[*x, 0]]).expand(6000, -1) for x in (breaks, makes, last_move)
    )
    real = (torch.arange(4) < 3).expand(6000, -1)
    moves = reference.Moves(real, real | rule.stays, breaks, makes, *[breaks] * 6, last_move)
    chosen = rule.choose(moves, rule.table(9), (torch.arange(6000) + 0.5) / 6000)
    return pytest.approx((chosen.bincount(minlength=4) / 6000).tolist(), abs=1e-3)


def test_the_classic_rules():
    assert chances(Rule(Kind.WALKSAT, noise=0.6), (0, 2, 0)) == [0.5, 0, 0.5, 0]
    assert chances(Rule(Kind.WALKSAT, noise=0.6), (3, 1, 2)) == [0.2, 0.6, 0.2, 0]
    assert chances(Rule(Kind.POLYNOMIAL, epsilon=1, exponent=2), (0, 1, 1)) == [
        4 / 6,
        1 / 6,
        1 / 6,
        0,
    ]
    assert chances(Rule(Kind.EXPONENTIAL, base=2), (0, 1, 2)) == [4 / 7, 2 / 7, 1 / 7, 0]
    assert chances(Rule(Kind.METROPOLIS, eta=0.5), (0, 2, 3)) == [1 / 3, 1 / 6, 1 / 12, 5 / 12]
    novelty = Rule(Kind.NOVELTY, noise=0.6, walk=0)
    assert chances(novelty, (1, 2, 3), (1, 3, 1), last_move=(9, 5, 1)) == [0, 1, 0, 0]
    assert chances(novelty, (0, 2, 1), last_move=(9, 5, 1)) == [0.4, 0, 0.6, 0]
    assert chances(replace(novelty, walk=0.3), (1, 1, 1), last_move=(9, 2, 5)) == [
        0.1,
        0.8,
        0.1,
        0,
    ]


def test_a_rule_in_the_step_loop_is_replayed_too():
    expected = answers_of("polynomial", LONG_SEARCHES[:3], 60)
    found = answers_of("polynomial", LONG_SEARCHES[:3], 60, "step", "emulate")
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
