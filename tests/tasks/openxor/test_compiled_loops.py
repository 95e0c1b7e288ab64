"""The CPU's word-at-a-time loops, and the verifier's kernel, against their tensor twins."""

from dataclasses import replace
from unittest import mock

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

import openlm as api
from openlm.tasks.openxor import cpu, generator, scan, teachers, verifier
from openlm.tasks.openxor.cpu import generator as compiled_generator
from openlm.tasks.openxor.cpu import verifier as compiled_verifier
from openlm.tasks.openxor.exact import solve_exactly
from openlm.tasks.openxor.task import OpenXOR
from tests.helpers import EDGES, batch_of, is_solution, noise_for, ragged, same_weights

# Every window that has a table: up to 10 with the constraint in sight, and up to 15 without.
OBSERVERS = [OpenXOR(window).observer for window in range(1, 11)] + [
    OpenXOR(window, see_constraint=False).observer for window in (1, 5, 11, 15)
]


def assert_equal(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def uneven_batch():
    """Rows around the size of a word, with stretches from one position to several words."""
    lines = []
    for length in (1, 31, 63, 64, 65, 128, 200, 777):
        for density in (0, 0.02, 0.2, 1):
            one = generator.generate(noise_for(1, length), length, density)
            *checkpoints, (_, target) = zip(
                one.positions[0].tolist(), one.values[0].tolist(), strict=True
            )
            line = {"bits": one.bits[0].tolist(), "target": target, "checkpoints": checkpoints}
            lines.append(line)
    return batch_of(*lines)


@pytest.mark.parametrize("observer", OBSERVERS)
@pytest.mark.parametrize("sample", [False, True])
def test_the_rollout_equals_the_tensors_at_every_window(observer, sample):
    assert observer.tabulable
    shares = noise_for(1).uniform(observer.table_size)[0]
    for instances in (uneven_batch(), generator.generate(noise_for(1), 100_003, 0.01)):
        given = observer, shares, instances, noise_for(len(instances)) if sample else None
        assert_equal(scan.by_compiled_loop(*given), scan.by_tensors(*given))


def nearly_right_ops(instances, seed):
    """A solution where there is one, with a few mistakes in some rows."""
    noise = noise_for(len(instances), seed)
    mistakes = noise.uniform(instances.width) < noise.fork("rate").uniform(1) * 0.1 - 0.03
    return instances.trim(solve_exactly(instances).ops ^ mistakes)


@pytest.mark.parametrize("lanes", ["", "reversed"])
@given(ragged(longest=140), st.booleans(), st.integers(0, 99))
@example(EDGES, False, 0)
@example(EDGES, True, 1)
def test_the_three_verifiers_agree_with_the_definition(lanes, lines, stop_at_violation, seed):
    instances = batch_of(*lines)
    ops = nearly_right_ops(instances, seed)
    expected = verifier.by_tensors(instances, ops, stop_at_violation)
    assert expected.valid.tolist() == list(map(is_solution, lines, ops.tolist()))
    assert_equal(compiled_verifier.examine(instances, ops, stop_at_violation), expected)
    with mock.patch.dict("os.environ", OPENLM_LANES=lanes, OPENLM_SANITIZE="1"):
        assert_equal(verifier.by_kernel(instances, ops, stop_at_violation), expected)


@pytest.mark.parametrize("stop_at_violation", [False, True])
def test_the_verifiers_agree_on_long_rows(stop_at_violation):
    validity = set()
    for instances in (uneven_batch(), generator.generate(noise_for(1), 100_003, 0.01)):
        for seed in range(4):
            given = instances, nearly_right_ops(instances, seed), stop_at_violation
            expected = verifier.by_tensors(*given)
            assert_equal(compiled_verifier.examine(*given), expected)
            assert_equal(verifier.by_kernel(*given), expected)
            validity |= set(expected.valid.tolist())
    assert validity == {False, True}


def test_any_one_operator_that_matters_is_caught(monkeypatch):
    monkeypatch.setattr(cpu, "_positions_so_far", cpu.WORTH_LOADING)
    one = api.generate(300, 0.02, 1)
    instances = one[[0] * 300]
    ops = solve_exactly(instances).ops ^ torch.eye(300, dtype=torch.uint8)
    assert_equal(api.verify(instances, ops), one.bits[0] == 0)


def test_the_loops_take_tensors_that_are_not_contiguous():
    observer, whole = OpenXOR().observer, generator.generate(noise_for(6), 150, 0.05)
    instances = replace(whole, bits=whole.bits.T.contiguous().T, positions=whole.positions.long())
    shares = noise_for(1).uniform(observer.table_size)[0]
    ops = scan.by_compiled_loop(observer, shares, instances, None)
    assert_equal(ops, scan.by_tensors(observer, shares, whole, None))
    found = compiled_verifier.examine(instances, ops.T.contiguous().T, False)
    assert_equal(found, verifier.by_tensors(whole, ops, False))


@given(st.integers(1, 700), st.floats(0, 1), st.integers(0, 99))
@example(64, 1, 0)
@example(1, 0, 0)
@example(100_003, 0.01, 0)
def test_the_generator_makes_the_same_instances(length, density, seed):
    given = noise_for(3, seed), length, generator.checkpoint_count(length, density)
    assert_equal(vars(compiled_generator.generate(*given)), vars(generator.by_tensors(*given, 1)))


@given(ragged(longest=80), st.sampled_from(OBSERVERS))
@example(EDGES, OBSERVERS[4])
def test_the_teacher_gives_the_same_weights(lines, observer):
    def examples(compiled):
        with mock.patch.object(cpu, "load_if_worthwhile", return_value=compiled) as asked:
            found = teachers.reachable(observer, batch_of(*lines), count=True)
        asked.assert_called_once()
        return found.observation.features, found.weights

    assert_equal(examples(True), examples(False))


def test_training_ends_the_same_whenever_the_loops_are_loaded(monkeypatch, tmp_path):
    few = {"data.test_size": 2, "data.curve_lengths": [], "data.val_size": 2}
    for name, threshold in (("never", 2**62), ("midway", 5 * 64 * 512)):
        monkeypatch.setattr(cpu, "WORTH_LOADING", threshold)
        monkeypatch.setattr(cpu, "_positions_so_far", 0)
        api.train("openxor", steps=20, folder=tmp_path / name, settings=few)
        assert cpu.in_use(torch.zeros(1)) == (name == "midway")
    assert same_weights(tmp_path / "never", tmp_path / "midway")
