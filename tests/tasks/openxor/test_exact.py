"""Transitions, the verifier, the exact solver and the metrics, against plain Python."""

import math

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from openlm.tasks.openxor.exact import solve_exactly
from openlm.tasks.openxor.files import parse_ops
from openlm.tasks.openxor.instances import Answers
from openlm.tasks.openxor.scan import accumulators_before
from openlm.tasks.openxor.task import OpenXOR
from openlm.tasks.openxor.transitions import trace, trace_at
from openlm.tasks.openxor.verifier import verify
from tests.helpers import (
    EDGES,
    FIGURE_1,
    FIGURE_1_OPS,
    accumulators,
    batch_of,
    first_solution,
    is_solution,
    ragged,
)


def test_figure_1():
    instances, ops = batch_of(FIGURE_1), torch.from_numpy(parse_ops(FIGURE_1_OPS))[None]
    assert trace(instances.bits, ops).tolist() == [[0, 1, 1, 1, 0, 0, 1]]
    assert verify(instances, Answers(ops)).solved.all()


WIDTHS = [1, 7, 8, 9, 63, 64, 65, 513, 4096, 9000]


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("kept", [0.5, 0.999])
def test_scan_equals_a_loop(width, kept):
    generator = torch.Generator().manual_seed(width)
    flip, keep = (torch.rand(4, width, generator=generator).lt(p).byte() for p in (0.5, kept))
    for row, result in enumerate(accumulators_before(flip, flip ^ keep).tolist()):
        expected = [0]
        for f, k in zip(flip[row].tolist(), keep[row].tolist(), strict=True):
            expected.append((expected[-1] & k) ^ f)
        assert result == expected[:-1]


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("word_bits", [1, 8])
def test_trace_equals_a_loop(width, word_bits):
    generator = torch.Generator().manual_seed(width)
    bits, ops = (
        torch.randint(n, (2, width), generator=generator).byte() for n in (2**word_bits, 2)
    )
    expected = [accumulators({"bits": bits[r].tolist()}, ops[r].tolist())[1:] for r in range(2)]
    assert trace(bits, ops).tolist() == expected
    assert trace_at(bits, ops, torch.arange(width).expand(2, -1), word_bits).tolist() == expected


@given(ragged(word_bits=(1, 1, 2, 3, 8)))
@example(EDGES)
def test_exact_solver_equals_brute_force(lines):
    solution = solve_exactly(batch_of(*lines))
    for row, line in enumerate(lines):
        expected = first_solution(line)
        assert bool(solution.satisfiable[row]) == (expected is not None)
        if expected is not None:
            assert solution.ops[row, : len(expected)].tolist() == expected


@given(ragged(word_bits=(1, 3)), st.integers(0, 99))
@example(EDGES, 0)
def test_verifier_equals_the_definition(lines, seed):
    instances = batch_of(*lines)
    generator = torch.Generator().manual_seed(seed)
    ops = torch.randint(2, instances.bits.shape, generator=generator, dtype=torch.uint8)
    verdicts = verify(instances, Answers(ops))
    for row, line in enumerate(lines):
        values = accumulators(line, ops[row].tolist())
        met = [values[p] == v for p, v in set(map(tuple, line["checkpoints"]))] or [True]
        assert bool(verdicts.solved[row]) == is_solution(line, ops[row].tolist())
        assert float(verdicts.checkpoint_share[row]) == sum(met) / len(met)
        assert bool(verdicts.target_met[row]) == (values[-1] == line["target"])


def test_an_unsatisfiable_instance_names_its_first_impossible_constraint():
    line = {"bits": "110001", "target": 0, "checkpoints": [[2, 1], [4, 0], [5, 1]]}
    instances = batch_of(line)
    answers = Answers(torch.zeros_like(instances.bits))
    (prediction,) = OpenXOR().predictions(instances, answers, verify(instances, answers))
    assert prediction["status"] == "unsatisfiable"
    assert prediction["reason"] == "nothing can meet the checkpoint at position 4, which requires 0"


def test_stopping_at_the_first_violation_judges_the_target_there():
    line = {"bits": "1111", "target": 1, "checkpoints": [[1, 0], [2, 1], [3, 1]]}
    answers = Answers(torch.tensor([[0, 0, 1, 0]], dtype=torch.uint8))
    to_the_end, stopped = (verify(batch_of(line), answers, stop) for stop in (False, True))
    assert (float(to_the_end.checkpoint_share), bool(to_the_end.target_met)) == (2 / 3, True)
    assert (float(stopped.checkpoint_share), bool(stopped.target_met)) == (1 / 3, False)


def test_metrics_leave_out_what_the_contract_says():
    two = {"bits": "11", "target": 0, "checkpoints": [[1, 1], [2, 0]]}
    bare = {"bits": "11", "target": 1, "checkpoints": []}
    unsatisfiable = {"bits": "00", "target": 1, "checkpoints": []}
    instances = batch_of(two, two, bare, two, two, unsatisfiable)
    ops = torch.tensor([[1, 1], [0, 0], [0, 0], [1, 1], [1, 1], [0, 0]], dtype=torch.uint8)
    attempted = torch.tensor([True, True, True, False, False, True])
    delivered = torch.tensor([True, True, True, True, False, True])

    def figures(answers):
        metrics = OpenXOR().metrics()
        return {name: m(verify(instances, answers)).item() for name, m in metrics.items()}

    assert figures(Answers(ops, attempted, delivered)) == {
        "exact_accuracy": 1 / 4,
        "checkpoint_accuracy": 2.5 / 3,
        "target_accuracy": 2 / 3,
        "completion_rate": 3 / 4,
        "unsatisfiable": 1,
    }
    assert math.isnan(figures(Answers(ops, attempted & False))["target_accuracy"])
