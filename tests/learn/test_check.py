"""`check_task`: every task passes it, and it names what is broken."""

from dataclasses import dataclass, replace

import pytest
import torch
from sorting import Lists, Sorting
from torch.nn.functional import pad

import openlm as api
from openlm import check_task
from openlm.core.batch import Batch, Context
from openlm.networks.message_passing import MessagePassing
from openlm.rollout import rollout
from openlm.search import reference
from openlm.tasks import FastRollout, FileFormat, Observation, Record, Verdicts
from openlm.tasks.coloring.task import Coloring
from openlm.tasks.maxcut.task import MaxCut
from openlm.tasks.mix.task import Mix
from openlm.tasks.openxor.task import OpenXOR
from openlm.tasks.sat.task import SAT
from openlm.tasks.shortest_path.task import ShortestPath

SHORT = {"tries": 2, "max_flips": 12, "train_flips": 12}


@pytest.mark.parametrize(
    ("task", "length", "density"),
    [
        (OpenXOR(), 20, 0.2),
        (OpenXOR(word_bits=3, see_position=True), 10, 0.2),
        (SAT(**SHORT), 8, 4),
        (Coloring(**SHORT, train_variety=0), 12, 5),
        (MaxCut(**SHORT, variety=0.5), 10, 3),
        (Mix(**SHORT, parts={"sat": {}, "maxcut": {"scale": 2}}), 8, 4),
        (ShortestPath(), 10, 3),
        (Sorting(), 4, 0),
    ],
)
def test_every_task_passes_the_check(task, length, density):
    network = MessagePassing(1, 1) if isinstance(task, ShortestPath) else None
    check_task(task, length, density, network=network)


@pytest.mark.parametrize(
    ("method", "replacement", "rule"),
    [
        (
            "generate",
            lambda _, noise, n, __: Lists(torch.rand(len(noise.keys), n)),
            "noise alone",
        ),
        ("observe", lambda _, instances, state: Observation(instances.numbers), "features must be"),
        ("apply", lambda _, instances, state, operator: state.roll(1, 1), "finished rows"),
        ("select", lambda _, instances, rows: Lists(instances.numbers[:3]), "select"),
    ],
)
def test_the_check_names_what_is_broken(method, replacement, rule):
    broken = dataclass(frozen=True)(
        type("Broken", (Sorting,), {"name": "broken", method: replacement})
    )
    with pytest.raises(AssertionError, match=rule):
        check_task(broken(), 3)


@pytest.mark.parametrize("rule", ["rewards", "gradient"])
def test_the_check_catches_a_broken_explore(rule):
    @dataclass(frozen=True)
    class Broken(OpenXOR):
        name = "broken_explore"

        def explore(self, policy, instances, noise):
            right = super().explore(policy, instances, noise)
            if rule == "rewards":
                return replace(right, rewards=1 - right.rewards)
            return replace(right, credit=lambda advantages: right.credit(advantages.flip(1)))

    with pytest.raises(AssertionError, match=f"explore must give the {rule}"):
        check_task(Broken(), 20, 0.2)


@dataclass(frozen=True)
class Counting(api.Task, FileFormat):
    """The answer is the number of steps, and the limit is the width of the padded batch."""

    name = "counting"
    network_shape = (1, 2)

    def generate(self, noise, length, density):
        return noise.uniform(length)

    def start(self, instances, noise):
        return torch.zeros(len(instances))

    def observe(self, instances, state):
        return Observation(state[:, None])

    def apply(self, instances, state, operator):
        return state + 1

    def step_limit(self, instances):
        return instances.shape[1]

    def answers(self, instances, state):
        return state

    def verify(self, instances, answers):
        return Verdicts(answers > 2)

    def read(self, path):
        return (Record(word, len(word), len(word)) for word in path.read_text().split())

    def collate(self, records, device):
        most = max(record.data for record in records)
        return torch.stack([pad(torch.ones(r.data), (0, most - r.data)) for r in records])


def test_each_row_has_its_own_limit_and_the_check_catches_padding_that_matters(tmp_path):
    @dataclass(frozen=True)
    class Leaking(Counting):
        name = "leaking"

        def answers(self, instances, state):
            return instances.mean(1)

    (path := tmp_path / "words").write_text("a bbbb cc")
    check_task(Counting(), 3, path=path)
    policy = api.train(Counting(), length=2, steps=0)
    assert [line["answer"] for line in api.predict(policy, path)] == [1, 4, 2]
    with pytest.raises(AssertionError, match="padding"):
        check_task(Leaking(), 3, path=path)


@dataclass(frozen=True)
class RowsLast(Counting):
    name = "rows last"

    def start(self, instances, noise):
        return torch.zeros(3, len(instances))

    def observe(self, instances, state):
        return super().observe(instances, state[0])

    def answers(self, instances, state):
        return state[0].numpy()

    def verify(self, instances, answers):
        return super().verify(instances, torch.from_numpy(answers))


@dataclass(frozen=True)
class Growing(Counting):
    name = "growing"

    def start(self, instances, noise):
        return [super().start(instances, noise)]

    def observe(self, instances, state):
        return super().observe(instances, state[-1])

    def apply(self, instances, state, operator):
        return [*state, state[-1] + 1]

    def answers(self, instances, state):
        return state[-1]


@pytest.mark.parametrize("kind", [RowsLast, Growing])
def test_a_state_that_cannot_be_held_row_by_row_still_keeps_to_its_own_limit(tmp_path, kind):
    (path := tmp_path / "words").write_text("a bbbb cc")
    policy = api.train(kind(), length=2, steps=0)
    assert [line["answer"] for line in api.predict(policy, path)] == [1, 4, 2]


def test_a_networks_dropout_is_no_fault_of_the_task():
    class Dropping(api.Network):
        name = "dropping"

        def __init__(self, features, outputs):
            super().__init__()
            self.layers = torch.nn.Sequential(
                torch.nn.Linear(features, outputs), torch.nn.Dropout()
            )

        def forward(self, features):
            return self.layers(features)

    check_task(Sorting(), 5, network=(network := Dropping(*Sorting().network_shape)))
    assert network.training


def test_a_task_with_several_attempts_has_predictions():
    @dataclass(frozen=True)
    class Thrice(Sorting):
        name = "thrice"

        def attempts(self):
            return 3

    check_task(Thrice(), 4)
    assert len(api.predict(api.train(Thrice(), length=3, steps=0), length=3, count=5)) == 5


@pytest.mark.parametrize("kept", [0, 3])
def test_the_check_catches_a_fast_path_whose_answers_are_cut_short(kept):
    @dataclass(frozen=True)
    class Hasty(Sorting, api.tasks.FastRollout):
        name = "hasty"

        def rollout_path(self, requested, instances, sample):
            return "step" if requested == "step" else "hasty path"

        def fast_rollout(self, policy, instances, noise, sample):
            context = Context(self, policy, sample, "step")
            return rollout(context, Batch(instances, noise))[:, :kept]

        def verify(self, instances, answers):
            return Verdicts(torch.zeros(len(answers), dtype=torch.bool))

    with pytest.raises(AssertionError, match="the fast path must equal"):
        check_task(Hasty(), 4)


def test_a_search_task_is_checked_in_few_steps_whatever_its_limits(monkeypatch):
    steps, apply = [], reference.step

    def counted(*arguments):
        steps.append(1)
        assert len(steps) < 2000
        return apply(*arguments)

    monkeypatch.setattr(reference, "step", counted)
    check_task(Coloring(train_variety=0), 12, 8)  # too dense to be coloured
    assert len(steps) > 100


def test_a_wrong_fast_path_fails_though_it_ignores_a_request_for_the_step_loop():
    @dataclass(frozen=True)
    class Hasty(Sorting, FastRollout):
        name = "hasty"

        def rollout_path(self, requested, instances, sample):
            return "guess"

        def fast_rollout(self, policy, instances, noise, sample):
            return self.answers(instances, self.start(instances, noise))

    with pytest.raises(AssertionError, match="the fast path must equal the step loop"):
        check_task(Hasty(), 4)
