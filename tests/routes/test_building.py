"""Generating, building and verifying routes."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

import openlm as api
from openlm.core import keys
from openlm.core.batch import Batch, Context
from openlm.core.noise import Noise
from openlm.evaluation.sets import CPU
from openlm.problems.routes.instance import ROUNDINGS, routes_of
from openlm.rollout import Trajectory, rollout
from openlm.routing import cells, compiled
from openlm.routing.batch import Instances
from openlm.routing.plan import Plan
from openlm.tasks.cvrp.task import CVRP
from openlm.tasks.tsp.task import TSP
from tests.helpers import assert_same_loss_and_gradient
from tests.routes.helpers import (
    TASKS,
    as_fields,
    batch_of,
    in_whole_units,
    instance_of,
    least_cost,
    untrained,
)


@pytest.mark.parametrize("task", [*TASKS, CVRP(symmetries=3, starts=2), TSP(starts=1)])
@pytest.mark.parametrize("customers", [1, 9])
def test_the_tasks_pass_the_check(task, customers):
    api.check_task(task, customers, network=untrained(task))


def test_uniform_instances_are_the_fields():
    for customers, capacity in ((20, 30), (50, 40), (100, 50)):
        made = batch_of(CVRP(), customers, 50).instances
        assert made.capacity.unique().tolist() == [capacity]
        assert made.demands[:, 1:].unique().tolist() == list(range(1, 10))
        assert not made.demands[:, 0].any()
        assert 0 <= made.points.min() < 0.01 < 0.99 < made.points.max() < 1


def test_varied_instances_have_short_and_long_routes_and_can_be_solved():
    made = batch_of(CVRP(layout="varied"), 100, 200).instances
    per_route = 100 * made.capacity / made.demands.sum(1)
    assert per_route.min() < 3.5
    assert per_route.max() > 22
    assert (made.demands.amax(1) <= made.capacity).all()


@pytest.mark.parametrize("rounding", ROUNDINGS.values())
@pytest.mark.parametrize("task", TASKS)
def test_both_verifiers_agree_on_right_and_wrong_answers(task, rounding):
    rng = np.random.default_rng(0)
    instance = in_whole_units(instance_of(task, 5), rounding)
    instance = replace(instance, capacity=instance.capacity and int(instance.demands.sum() * 0.6))
    answers = np.array([rng.permutation([1, 2, 3, 4, 5, 0, 0]) for _ in range(200)])
    answers[::3, 0] = rng.integers(-1, 7, len(answers[::3]))
    verdicts = task.verify(Instances.of([instance] * 200, CPU), torch.from_numpy(answers))
    routes = list(map(routes_of, answers))
    is_valid = [instance.fault_of(one) is None for one in routes]
    assert verdicts.solved.tolist() == is_valid
    assert 10 < sum(is_valid) < 150
    costs = [instance.cost_of(one) for one, valid in zip(routes, is_valid, strict=True) if valid]
    assert verdicts.cost[verdicts.solved].tolist() == costs


def parts_with_ties(task):
    instance = instance_of(task, 80)
    first = cells.routes_through(instance, cells.cells_of(instance))
    plan = Plan(instance, first, keys.key_of(0, "tests", 0))
    parts = plan.random_parts(6, 36)
    instances = plan.as_instances(parts, CPU)
    assert (instances.partners != instances.numbers).any()
    return Batch(instances, Noise(torch.from_numpy(parts.keys))).repeat(task, 4)


@pytest.mark.parametrize("task", TASKS)
def test_the_kernel_makes_the_steps_of_the_plain_loop(task, monkeypatch):
    batch, network, calls = parts_with_ties(task), untrained(task, decoder_dim=64), []
    kernel = compiled.roll_out
    monkeypatch.setattr(compiled, "roll_out", lambda *given: calls.append(1) or kernel(*given))
    for sample in (False, True):
        fast, plain = (rollout(Context(task, network, sample, x), batch) for x in ("auto", "step"))
        assert torch.equal(fast, plain)
        assert task.verify(batch.instances, fast).solved.all()
    losses = []
    for path in ("auto", "step"):
        trajectory = Trajectory.sample(task, network, batch, path)
        chosen = trajectory.log_probabilities(trajectory.evaluate(network).logits)
        losses.append((chosen * trajectory.ran * trajectory.scores).mean())
    assert_same_loss_and_gradient(network, *losses)
    assert len(calls) == 3
    cost = task.verify(batch.instances, fast).cost
    torch.testing.assert_close(-trajectory.scores.double(), cost, rtol=1e-6, atol=1e-6)


def test_the_verifier_rejects_a_broken_tie():
    instances = batch_of(TSP(), 4, 2).instances
    instances.partners[:, [1, 3]] = torch.tensor([3, 1])
    solved = TSP().verify(instances, torch.tensor([[2, 3, 1, 4], [1, 2, 3, 4]])).solved
    assert solved.tolist() == [True, False]


def test_no_kernel_or_part_skips_a_users_code(caplog):
    @dataclass(frozen=True)
    class OneEach(CVRP):
        name = "one_each"

        def observe(self, instances, state):
            seen = super().observe(instances, state)
            seen.available[:, 1:] &= state.here[:, None] == 0
            return seen

    options = {"task": OneEach(), "length": 6, "count": 1}
    for limit in ({}, {"max_flips": 50}):
        (line,) = api.predict(api.load_policy(task="cvrp"), **options, **limit)
        assert sorted(line["routes"]) == [[n] for n in range(1, 7)]
    assert "would skip OneEach's own observe" in caplog.text

    network, batch = untrained(CVRP()), batch_of(CVRP(), 6, 1)
    network.register_forward_hook(lambda *given: -torch.arange(7.0).expand_as(given[2]))
    assert routes_of(rollout(Context(CVRP(), network), batch)[0].numpy())[:2] == [[1], [2]]


@pytest.mark.parametrize("task", TASKS)
def test_every_start_is_tried_in_every_view(task):
    task = replace(task, symmetries=8)
    batch = batch_of(task, 5, 2)
    tried = batch.repeat(task, task.attempts_at(batch.instances))
    firsts = Trajectory.sample(task, untrained(task), tried).state.visits[:, 0]
    assert firsts.tolist() == [1, 2, 3, 4, 5] * 16
    views = task.describe(batch.instances).points[:8]
    assert len(views.flatten(1).unique(dim=0)) == 8
    torch.testing.assert_close(*(torch.cdist(x, x) for x in (views, views[:1].expand_as(views))))


def test_padding_changes_no_logit():
    task, network = CVRP(), untrained(CVRP())
    small, large = instance_of(task, 5), instance_of(task, 9)
    alone, padded = (
        network.encode(task.describe(Instances.of(own, CPU))) for own in ([small], [small, large])
    )
    torch.testing.assert_close(alone.affinity[0], padded.affinity[0, :6, :6])
    torch.testing.assert_close(alone.heres[0], padded.heres[0, :6], atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("task", TASKS)
def test_a_wide_beam_finds_the_optimum(task):
    instances = [instance_of(task, 5, seed) for seed in range(3)]
    settings = {"solver.width": 400, "task.symmetries": 2}
    lines = api.predict(
        task.name, list(map(as_fields, instances)), solver="beam", settings=settings
    )
    assert [line["cost"] for line in lines] == pytest.approx(list(map(least_cost, instances)))


@pytest.mark.parametrize("name", ["tsp", "cvrp"])
def test_the_headline_is_the_best_try_and_the_bundled_policy_has_learned(name):
    size = {"length": 30, "count": 8}
    figures, lines = api.evaluate(name, **size), api.predict(name, **size)
    assert figures["test/cost"] == pytest.approx(np.mean([line["cost"] for line in lines]))
    assert figures["test/cost"] < figures["test/mean_cost"]
    before = api.evaluate(api.train(name, steps=0), **size)["test/cost"]
    nearest = api.evaluate(name, solver="nearest", **size)["test/cost"]
    assert 1.03 * figures["test/cost"] < before < nearest


def test_one_pass_refuses_a_large_instance_before_it_takes_the_memory():
    with pytest.raises(api.InputError, match=r"at most 2,000 customers.*time limit"):
        api.predict("cvrp", length=50_000, count=1)


def test_a_network_that_cannot_see_the_instance_is_refused():
    with pytest.raises(api.InputError, match="the network mlp does not"):
        api.train("cvrp", network="mlp_32", length=5, steps=1)
    with pytest.raises(api.InputError, match="task=puzzle gives none"):
        api.train("puzzle", network="attention", steps=1)
