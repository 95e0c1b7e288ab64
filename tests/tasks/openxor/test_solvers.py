"""The OpenXOR solvers of `evaluate.py solver=`."""

import pytest
import torch
from hypothesis import example, given

from openlm.core.batch import Batch, Context
from openlm.evaluation.sets import GeneratedSet
from openlm.tasks.openxor import baselines
from openlm.tasks.openxor.beam import Beam
from openlm.tasks.openxor.hybrid import Hybrid
from openlm.tasks.openxor.task import OpenXOR
from openlm.tasks.openxor.verifier import is_valid, verify
from tests.helpers import (
    EDGES,
    SMALL_TEST,
    batch_of,
    constraints,
    first_solution,
    lively_network,
    noise_for,
    ragged,
    read_json,
    read_lines,
    write_lines,
)

TASK = OpenXOR()


def solve(solver, lines, network=None, task=TASK):
    batch = Batch(batch_of(*lines), noise_for(len(lines)), list(range(len(lines))))
    return batch.instances, solver.solve(Context(task, network), batch)


def last_visible_one(features):
    """NOP-first backtracking as far as a window of 5 can imitate it."""
    accumulator, bits, required = features[..., 0], features[..., 1:6] > 0, features[..., 6]
    distance = features[..., 7:].argmax(-1) + 1
    later = (bits[..., 1:] & (torch.arange(1, 5) < distance[..., None])).any(-1)
    xor = (accumulator != required) & bits[..., 0] & ~later & (distance <= 5)
    return 30 * torch.stack([~xor, xor], -1).float()


@pytest.mark.parametrize(
    "solver", [baselines.Exact(), baselines.Frontier(), baselines.Backtracking(), Beam(width=512)]
)
@given(ragged(word_bits=(1, 1, 3)))
@example(EDGES)
def test_complete_searches_solve_exactly_the_satisfiable_instances(solver, lines):
    instances, answers = solve(solver, lines)
    satisfiable = [first_solution(line) is not None for line in lines]
    assert answers.attempted.tolist() == satisfiable
    assert verify(instances, answers).solved.tolist() == satisfiable


@given(ragged(word_bits=(1, 2)))
@example(EDGES)
def test_backtracking_visits_the_nodes_of_algorithm_3(lines):
    for line in lines:
        words, ops, visited = line["bits"], [0] * len(line["bits"]), []

        def search(position, accumulator, line=line, words=words, ops=ops, visited=visited):
            visited.append(position)
            if any(p == position and v != accumulator for p, v in constraints(line)):
                return False
            if position == len(words):
                return True
            for ops[position] in (0, 1):
                if search(position + 1, accumulator ^ words[position] * ops[position]):
                    return True
            return False

        expected = ops if search(0, 0) else None
        found, nodes = baselines.backtrack(bytes(words), constraints(line), 10**6)
        assert (found and list(found), nodes) == (expected, len(visited))


def test_backtracking_has_no_depth_limit_and_gives_up_honestly(openlm):
    deep = {"bits": "1" * 100_000, "target": 1, "checkpoints": []}
    slow = {"bits": "1" + "0" * 40, "target": 1, "checkpoints": []}
    write_lines("in.jsonl", deep, slow)
    limit = ["solver=backtracking", "solver.max_steps=200000"]
    openlm("evaluate", *limit, "data.test_path=in.jsonl", "logger=csv", "hydra.run.dir=e").ok()
    assert [one["status"] for one in read_lines("e/predictions.jsonl")] == ["solved", "gave_up"]
    metrics = read_json("e/metrics.json")
    assert (metrics["test/completion_rate"], metrics["test/unsatisfiable"]) == (0.5, 0)
    assert metrics["test/max_nodes"] == 200_000


def test_greedy_heads_for_the_target_and_ignores_checkpoints():
    line = {"bits": "00110", "target": 1, "checkpoints": [[3, 0]]}
    _, answers = solve(baselines.Greedy(), [line, line | {"target": 0}])
    assert answers.ops.tolist() == [[1, 1, 1, 0, 0], [0] * 5]


@pytest.mark.parametrize("word_bits", [1, 3])
def test_a_guided_beam_of_one_is_the_greedy_policy_where_nothing_is_pruned(word_bits):
    from openlm.rollout.loop import rollout

    task = OpenXOR(word_bits=word_bits)
    context = Context(task, lively_network(task))
    batch = GeneratedSet(task, 0, "test", 30, 0, 40).batch(range(40))
    greedy = rollout(context, batch).ops
    beam = Beam(width=1, guided=True).solve(context, batch).ops
    alive = Beam(width=1, guided=True).solve(context, batch).attempted
    assert alive.any()
    assert torch.equal(beam[alive, :-1], greedy[alive, :-1])


def test_a_wider_beam_solves_more():
    batch = GeneratedSet(TASK, 0, "test", 200, 0.1, 100).batch(range(100))
    solved = [
        int(verify(batch.instances, Beam(width).solve(Context(TASK), batch)).solved.sum())
        for width in (1, 4, 64)
    ]
    assert solved[0] < solved[1] < solved[2] == 100


def test_hybrid_retries_only_the_faulty_stretch():
    # The middle stretch ends in five zeros, so the policy misses its 1.
    line = {"bits": "0111" + "1000000" + "1101", "target": 1, "checkpoints": [[4, 1], [11, 0]]}
    instances, first = solve(Hybrid(retries=0), [line] * 20, last_visible_one)
    assert not is_valid(instances, first.ops).any()
    _, mended = solve(Hybrid(), [line] * 20, last_visible_one)
    assert is_valid(instances, mended.ops).all()
    assert torch.equal(mended.ops[:, :4], first.ops[:, :4])


def test_hybrid_lifts_a_short_sighted_policy_without_the_exact_solver(monkeypatch):
    batch, solver = GeneratedSet(TASK, 0, "test", 2048, 0.01, 300).batch(range(300)), Hybrid()
    with monkeypatch.context() as patch:
        patch.setattr("openlm.tasks.openxor.exact.find_pivots", None)
        answers = solver.solve(Context(TASK, last_visible_one), batch)
    verdicts = verify(batch.instances, answers)
    solver.account(verdicts)
    assert verdicts.solved.all()
    assert solver.summary()["first_try_accuracy"] == pytest.approx((63 / 64) ** 21, abs=0.07)
    assert 0 < solver.summary()["mean_retries"] < solver.summary()["max_retries"] <= 32


@given(ragged(word_bits=(1, 2)))
@example(EDGES)
def test_hybrid_keeps_to_its_budget_on_any_instance(lines):
    task = OpenXOR(word_bits=lines[0].get("word_bits", 1))
    instances, answers = solve(Hybrid(retries=80), lines, lively_network(task), task)
    assert is_valid(instances, answers.ops).tolist() == [bool(first_solution(one)) for one in lines]


@pytest.mark.parametrize(
    ("solver", "exact"),
    [
        ("random", False),
        ("greedy", False),
        *(
            (name, True)
            for name in ("exact", "frontier", "backtracking", "beam", "hybrid", "policy")
        ),
        ("beam solver.guided=true solver.width=2", True),
    ],
)
def test_every_solver_is_scored_on_the_same_instances(openlm, solver, exact):
    chosen = f"solver={solver}".split()
    openlm(
        "evaluate", *chosen, *SMALL_TEST, "ckpt_path=bundled", "logger=csv", "hydra.run.dir=e"
    ).ok()
    share = read_json("e/metrics.json")["test/exact_accuracy"]
    assert share == 1 if exact else share < 0.3
    openlm("generate", "--length=64", "--density=0.1", "--count=16", "-o", "in.jsonl").ok()
    assert (
        f"{round(16 * share)} of 16 valid"
        in openlm("verify", "in.jsonl", "e/predictions.jsonl").out
    )
