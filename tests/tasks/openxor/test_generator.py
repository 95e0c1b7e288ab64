from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

import openlm
from openlm.core.noise import Noise
from openlm.evaluation.sets import GeneratedSet
from openlm.tasks.openxor.exact import solve_exactly
from openlm.tasks.openxor.files import instance_lines
from openlm.tasks.openxor.generator import distinct_indices
from openlm.tasks.openxor.task import OpenXOR
from tests.helpers import noise_for


def lines(seed, split, numbers):
    instances = GeneratedSet(OpenXOR(), seed, split, 100, 0.05, 1000)
    return list(instance_lines(instances.batch(numbers).instances))


def test_noise_is_splitmix64():
    words = Noise(torch.tensor([1234567])).words(2)[0].tolist()
    assert [word % 2**64 for word in words] == [6457827717110365317, 3203168211198807973]


def test_an_instance_depends_on_its_index_and_not_on_its_batch():
    assert lines(0, "train", range(20))[7:12] == lines(0, "train", range(7, 12))


def test_seeds_and_splits_share_no_instance():
    sets = [lines(seed, split, range(200)) for seed in (0, 1) for split in ("train", "val", "test")]
    assert len({line["bits"] for one in sets for line in one}) == 1200


@given(st.integers(1, 300), st.floats(0, 1), st.integers(1, 8))
def test_generated_instances_are_well_formed_and_satisfiable(length, density, word_bits):
    instances = openlm.generate(length, density, 3, word_bits=word_bits)
    assert solve_exactly(instances).satisfiable.all()
    for line in instance_lines(instances):
        positions = [position for position, _ in line["checkpoints"]]
        assert len(positions) == max(round(length * density), density > 0)
        assert positions == sorted(set(positions))
        assert all(1 <= position <= length for position in positions)
        assert len(line["bits"]) == length
        assert max(map(int, line["bits"])) < 2**word_bits


@pytest.mark.parametrize(("length", "count", "subsets"), [(6, 2, 15), (7, 4, 35), (9, 8, 9)])
def test_every_set_of_positions_is_equally_likely(length, count, subsets):
    drawn = Counter(map(tuple, distinct_indices(noise_for(30_000), length, count).tolist()))
    assert len(drawn) == subsets
    assert chisquare(list(drawn.values())).pvalue > 0.001


@pytest.mark.parametrize("word_bits", [1, 3, 8])
def test_words_and_targets_are_uniform(word_bits):
    instances = openlm.generate(200, 0.01, 3000, word_bits=word_bits)
    for values in (instances.bits.flatten(), instances.targets):
        assert chisquare(torch.bincount(values, minlength=2**word_bits)).pvalue > 0.001


def test_evaluation_batches_are_bounded_by_positions():
    for length in (8, 2048, 2**20, 2**24):
        instances = GeneratedSet(OpenXOR(), 0, "test", length, 0.01, 100_000)
        parts = list(instances.split(range(100_000)))
        assert sum(map(len, parts)) == 100_000
        assert max(map(len, parts)) * length <= max(length, OpenXOR.batch_budget)
