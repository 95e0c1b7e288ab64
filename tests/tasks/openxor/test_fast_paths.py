"""Each fast path against its plain twin."""

from unittest import mock

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from openlm.core.batch import Batch, Context
from openlm.core.observation import choose
from openlm.evaluation.sets import GeneratedSet
from openlm.networks.mlp import frozen
from openlm.rollout import rollout
from openlm.tasks.openxor import scan, teachers
from openlm.tasks.openxor.task import OpenXOR
from tests.helpers import (
    EDGES,
    accumulators,
    assert_same_loss_and_gradient,
    batch_of,
    constraints,
    first_solution,
    lively_network,
    noise_for,
    ragged,
)

VIEWS = [
    {},
    {"window": 1},
    {"window": 8},
    {"window": 9},
    {"window": 12},
    {"mask_window": True},
    {"see_position": True},
    {"see_constraint": False},
]


@given(ragged(longest=80), st.sampled_from(VIEWS), st.booleans(), st.integers(0, 99))
@example(EDGES, {}, False, 0)
@example(EDGES, {}, True, 0)
@example(EDGES[:1], {}, True, 1)
def test_scan_equals_the_step_loop(lines, observer, sample, seed):
    task, instances, noise = OpenXOR(**observer), batch_of(*lines), noise_for(len(lines), seed)
    network = lively_network(task, seed)
    step, scanned = (
        rollout(Context(task, network, sample, path), Batch(instances, noise))
        for path in ("step", "scan")
    )
    assert torch.equal(step.ops, scanned.ops)


@pytest.mark.parametrize("lanes", ["", "reversed"])
@given(ragged(longest=140), st.integers(1, 8), st.booleans(), st.booleans(), st.integers(0, 99))
@example(EDGES, 5, True, False, 0)
def test_both_kernels_equal_the_tensors(lanes, lines, window, see_constraint, sample, seed):
    observer, instances = OpenXOR(window, see_constraint=see_constraint).observer, batch_of(*lines)
    shares = noise_for(1, seed).uniform(observer.table_size)[0]
    given = instances, noise_for(len(lines), seed) if sample else None
    expected = scan.by_tensors(observer, shares, *given)
    assert torch.equal(scan.by_compiled_loop(observer, shares, *given), expected)
    with mock.patch.dict("os.environ", OPENLM_LANES=lanes, OPENLM_SANITIZE="1"):
        for segment in (32, 64, scan.SEGMENT):
            assert torch.equal(scan.by_kernel(observer, shares, *given, segment), expected)


def test_one_long_instance_runs_on_many_warps():
    task, warps = OpenXOR(), []
    instances = task.generate(noise_for(1), 20_001, 0.001)
    shares, kernel = noise_for(1).uniform(task.observer.table_size)[0], scan.KERNEL

    def counting(**arguments):
        warps.append(arguments["warps"])
        kernel(**arguments)

    with mock.patch.object(scan, "KERNEL", counting):
        ops = scan.by_kernel(task.observer, shares, instances, None)
    assert torch.equal(ops, scan.by_tensors(task.observer, shares, instances, None))
    assert warps == [10, 10]


@pytest.mark.parametrize("observer", VIEWS)
@pytest.mark.parametrize(
    ("sample", "length", "density"), [(True, 700, 0.02), (False, 700, 0.02), (False, 256, 0.4)]
)
def test_scan_equals_the_step_loop_on_long_instances(observer, sample, length, density):
    task = OpenXOR(**observer)
    batch = GeneratedSet(task, 0, "test", length, density, 9).batch(range(9))
    step, scanned = (
        rollout(Context(task, lively_network(task), sample, path), batch).ops
        for path in ("step", "scan")
    )
    assert torch.equal(step, scanned)
    assert 0.05 < step.float().mean() < 0.95


def test_the_default_observation_is_what_the_design_says():
    task = OpenXOR()
    assert len(task.observer.table(torch.device("cpu")).unique(dim=0)) == 768
    instances = batch_of({"bits": "0111101", "target": 0, "checkpoints": [[6, 1]]})
    index, accumulator = torch.tensor([[0, 1, 5, 6]]), torch.zeros(1, 1, dtype=torch.uint8)
    facts = task.observer.look_at_columns(instances, index, accumulator)
    assert facts.distance.tolist() == [[6, 5, 1, 1]]
    assert facts.required.tolist() == [[1, 1, 1, 0]]
    assert facts.words[0, 1:3].tolist() == [[1, 1, 1, 1, 0], [0, 1, 0, 0, 0]]


def test_sampling_follows_the_probabilities():
    logits = torch.tensor([0.2, 0.0, 0.5, 0.3]).log().expand(20_000, -1)
    shares = torch.bincount(choose(logits, noise_for(20_000).uniform(1)[:, 0])) / 20_000
    assert shares.tolist() == pytest.approx([0.2, 0, 0.5, 0.3], abs=0.01)


def probabilities(task, network, line, index, accumulator):
    at = torch.tensor([[index]]), torch.tensor([[accumulator]], dtype=torch.uint8)
    facts = task.observer.look_at_columns(batch_of(line), *at)
    return network(task.observer.features(facts)).softmax(-1).flatten()


def dense_set_loss(task, network, lines):
    """Minus the log of the set's probability, at every position and accumulator value."""
    losses, forced = [], 0
    for line in lines:
        for index, word in enumerate(line["bits"]):
            position, value = next((p, v) for p, v in constraints(line) if p > index)
            good = {value}
            for later in line["bits"][index + 1 : position]:
                good |= {a ^ later for a in good}
            for accumulator in range(2**task.word_bits):
                allowed = torch.tensor([accumulator in good, accumulator ^ word in good])
                if allowed.any():
                    chances = probabilities(task, network, line, index, accumulator)
                    losses.append(-chances[allowed].sum().log())
                    forced += not allowed.all()
    return sum(losses) / max(1, forced)


def dense_teacher_forcing(task, network, lines):
    losses = []
    for line in lines:
        ops = first_solution(line) or []
        for index, (op, value) in enumerate(zip(ops, accumulators(line, ops), strict=False)):
            losses.append(-probabilities(task, network, line, index, value)[op].log())
    return sum(losses) / len(losses) if losses else 0 * next(network.parameters()).sum()


@pytest.mark.parametrize(
    ("teacher", "dense"),
    [(teachers.reachable, dense_set_loss), (teachers.backtracking, dense_teacher_forcing)],
)
@given(ragged(word_bits=(1, 1, 2, 3)))
@example(EDGES)
def test_counted_loss_equals_the_dense_loss(teacher, dense, lines):
    word_bits = lines[0].get("word_bits", 1)
    task = OpenXOR(window=5 if word_bits == 1 else 2, word_bits=word_bits)
    network = lively_network(task)
    expected = dense(task, network, lines)
    for count in (True, False):
        examples = teacher(task.observer, batch_of(*lines), count)
        features = examples.observation.features
        assert not count or len(features.unique(dim=0)) == len(features)
        assert_same_loss_and_gradient(network, examples.loss(network), expected)


def test_folding_the_embedding_changes_nothing():
    network, features = lively_network(OpenXOR()), OpenXOR().observer.table(torch.device("cpu"))
    first, second, last = network.layers
    plain = last(second(first(network.embedding(features)).relu()).relu())
    torch.testing.assert_close(network(features), plain, atol=1e-4, rtol=1e-4)
    with torch.no_grad():  # where a CPU takes oneDNN's fused layers
        torch.testing.assert_close(frozen(network)(features), plain, atol=1e-4, rtol=1e-4)


@given(ragged(word_bits=(1, 2, 3, 8)), st.sampled_from(VIEWS))
def test_the_step_loop_sees_what_the_teachers_see(lines, observer):
    instances = batch_of(*lines)
    task = OpenXOR(word_bits=instances.word_bits, **observer)
    state = task.start(instances, noise_for(len(lines)))
    for position in range(instances.width):
        index = torch.full((len(lines), 1), position)
        facts = task.observer.look_at_columns(instances, index, state.accumulator[:, None])
        inside = position < instances.lengths
        with mock.patch("openlm.tasks.openxor.timeline._STATES", 7):
            seen = task.observe(instances, state).features
        assert torch.equal(seen[inside], task.observer.features(facts)[inside, 0])
        state = task.apply(instances, state, torch.ones(len(lines), dtype=torch.int64))
