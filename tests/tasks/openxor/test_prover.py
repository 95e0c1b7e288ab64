"""The prover against running every instance up to a small length."""

import itertools
from functools import cache

import pytest
import torch

from openlm import InputError
from openlm.core.noise import Noise
from openlm.evaluation.sets import CPU
from openlm.tasks.openxor.exact import solve_exactly
from openlm.tasks.openxor.prover import prove
from openlm.tasks.openxor.scan import scan_rollout
from openlm.tasks.openxor.task import OpenXOR
from openlm.tasks.openxor.verifier import is_valid
from tests.helpers import batch_of, first_solution, lively_network

LONGEST = 6


@cache
def every_satisfiable_instance():
    lines = [
        {
            "bits": bits,
            "target": target,
            "checkpoints": [(p, v) for p, v in enumerate(marks, 1) if v is not None],
        }
        for n in range(1, LONGEST + 1)
        for bits in itertools.product((0, 1), repeat=n)
        for marks in itertools.product((None, 0, 1), repeat=n - 1)
        for target in (0, 1)
    ]
    instances = batch_of(*lines)
    return OpenXOR().select(instances, solve_exactly(instances).satisfiable)


def policy_of(table):
    return lambda features: torch.nn.functional.one_hot(table, 2).float()


def right_table(observer):
    facts = observer.decode(torch.arange(observer.table_size))
    return (facts.accumulator != facts.required).long()


def coins(observer, seed, share):
    return (Noise(torch.tensor([seed])).uniform(observer.table_size)[0] < share).long()


def agrees_with_enumeration(observer, table):
    """Returns the verdict, after checking it both ways."""
    instances, policy = every_satisfiable_instance(), policy_of(table)
    fails = not is_valid(instances, scan_rollout(observer, policy, instances, None)).all()
    counterexample = prove(observer, policy, CPU).counterexample
    if counterexample is None:
        assert not fails
        return True
    assert first_solution(counterexample) is not None
    one = batch_of(counterexample)
    assert not is_valid(one, scan_rollout(observer, policy, one, None)).any()
    assert fails or len(counterexample["bits"]) > LONGEST
    return False


@pytest.mark.parametrize("window", [1, 2, 3])
def test_single_entry_mutations(window):
    observer = OpenXOR(window=window).observer
    right, verdicts = right_table(observer), []
    assert agrees_with_enumeration(observer, right)
    for entry in range(observer.table_size):
        table = right.clone()
        table[entry] ^= 1
        verdicts.append(agrees_with_enumeration(observer, table))
    assert set(verdicts) == {True, False}


@pytest.mark.parametrize("window", [1, 2, 3, 5])
def test_random_tables(window):
    observer, verdicts = OpenXOR(window=window).observer, []
    for seed in range(60):
        share = (0.5, 4 / observer.table_size, 12 / observer.table_size)[seed % 3]
        verdicts.append(
            agrees_with_enumeration(observer, right_table(observer) ^ coins(observer, seed, share))
        )
    assert set(verdicts) == {True, False}


def test_a_policy_that_is_not_shown_the_constraint_is_refuted():
    observer = OpenXOR(window=2, see_constraint=False).observer
    assert not any(
        agrees_with_enumeration(observer, coins(observer, seed, 0.5)) for seed in range(10)
    )


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"see_position": True}, "position"),
        ({"word_bits": 2}, "2-bit"),
        ({"window": 11}, "window of 11"),
    ],
)
def test_what_cannot_be_decided_says_so(settings, reason):
    task = OpenXOR(**settings)
    with pytest.raises(InputError, match=f"cannot be decided.*{reason}"):
        prove(task.observer, lively_network(task), CPU)
    assert task.certify(lively_network(task), CPU) is None
