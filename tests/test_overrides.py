"""No faster path skips a method that a user has overridden."""

from dataclasses import dataclass, replace

import pytest
import torch

import openlm as api
from openlm.core.batch import Context
from openlm.evaluation.sets import GeneratedSet
from openlm.networks.mlp import MLP
from openlm.rollout import explore, rollout
from openlm.tasks.mix.task import Mix
from openlm.tasks.openxor.task import OpenXOR
from openlm.tasks.sat.task import SAT
from tests.helpers import lively_network

SHORT = {"tries": 2, "max_flips": 20, "train_flips": 20}
STEPS = ["start", "observe", "apply", "running", "step_limit", "answers"]


def spying_on(base, method):
    """A subclass whose `method` notes its calls."""
    calls = []

    def spy(self, *arguments):
        calls.append(method)
        return getattr(base, method)(self, *arguments)

    return dataclass(frozen=True)(type("Spy", (base,), {"name": "spy", method: spy})), calls


def batch_for(task):
    return GeneratedSet(task, 0, "test", 20, 1, 3).batch(range(3))


@pytest.mark.parametrize(("base", "fields"), [(SAT, SHORT), (OpenXOR, {})])
@pytest.mark.parametrize("method", [*STEPS, "reward", "reward_index", "rollout_score"])
def test_every_overridden_method_is_called(caplog, base, fields, method):
    kind, calls = spying_on(base, method)
    task = kind(**fields)
    context = Context(task, lively_network(task, depth=1), sample=True)
    with caplog.at_level("INFO", "openlm"):
        rollout(context, batch_for(task))
        assert bool(calls) == (method in STEPS)
        calls.clear()
        explore(context, batch_for(task))
    assert calls or method == "answers"  # which a search's reward does not need


@dataclass(frozen=True)
class Blind(SAT):
    name = "blind"

    def observe(self, instances, state):
        seen = super().observe(instances, state)
        return replace(seen, features=torch.zeros_like(seen.features))


def test_a_policy_that_sees_only_zeros_solves_next_to_nothing():
    policy = api.load_policy(task="sat")
    seeing, blind = (
        api.evaluate(policy, task=kind(tries=4, max_flips=250), length=50, density=4.2, count=8)
        for kind in (SAT, Blind)
    )
    assert seeing["test/solved_rate"] > 0.6
    assert blind["test/solved_rate"] < 0.2


@pytest.mark.parametrize("objective", ["reinforce", "ppo", "es"])
def test_a_search_learns_from_its_own_reward(objective):
    @dataclass(frozen=True)
    class Indifferent(SAT):
        name = "indifferent"

        def reward(self, instances, state):
            calls.append(1)
            return torch.zeros(len(instances))

    calls = []
    size = {"length": 20, "density": 4.2, "batch_size": 2, "network": "mlp_8"}
    options = {"objective": objective, "settings": {"optimizer.weight_decay": 0}, **size}
    before, after = (api.train(Indifferent(**SHORT), steps=n, **options) for n in (0, 2))
    assert calls
    if objective != "ppo":  # whose critic starts at random
        torch.testing.assert_close(before.network.state_dict(), after.network.state_dict())


def test_evolution_ranks_by_a_searchs_own_score():
    kind, calls = spying_on(SAT, "rollout_score")
    api.train(kind(**SHORT), objective="es", length=20, density=4.2, batch_size=1, steps=1)
    assert len(calls) == 16


def test_a_hand_made_rule_makes_a_tasks_own_steps():
    kind, calls = spying_on(SAT, "apply")
    size = {"length": 20, "density": 4.2, "count": 2}
    assert api.predict(kind(**SHORT), solver="walksat", **size) == api.predict(
        SAT(**SHORT), solver="walksat", **size
    )
    assert calls
    with pytest.raises(api.InputError, match="PAWS"):
        api.predict(kind(**SHORT), solver="paws", **size)


def test_what_cannot_follow_an_override_is_refused():
    task = spying_on(OpenXOR, "observe")[0]()
    with pytest.raises(api.InputError, match="skip Spy's own observe"):
        api.train(task, length=20, steps=1)
    policy = api.train(task, objective="reinforce", length=20, steps=0)
    assert task.certify(policy.network, torch.device("cpu")) is None
    with pytest.raises(api.InputError, match="own observe"):
        api.evaluate(policy, solver="hybrid", length=20)
    with pytest.raises(api.InputError, match="a mix would skip"):
        Mix(parts={"blind": {}})


@pytest.mark.parametrize("how", ["hook", "__call__"])
def test_a_networks_hook_or_call_is_not_skipped(how):
    class Calling(MLP):
        def __call__(self, features):
            calls.append(1)
            return super().__call__(features)

    task, calls = SAT(**SHORT), []
    network = (MLP if how == "hook" else Calling)(*task.network_shape, depth=1)
    if how == "hook":
        network.register_forward_hook(lambda *arguments: calls.append(1))
    rollout(Context(task, network, sample=True), batch_for(task))
    assert calls
