"""The beam on tasks that know nothing of it."""

import itertools
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import torch
from memory import Recall, Recurrent
from tour import Tour

import openlm as api
from openlm.beam.ranking import PolicyRanking
from openlm.beam.search import Search
from openlm.beam.solver import BeamSearch
from openlm.core import memory
from openlm.core.batch import Context
from openlm.core.budget import Budget
from openlm.core.network import build_network
from openlm.evaluation.sets import GeneratedSet
from openlm.rollout import rollout
from openlm.runs.ckpt import TrainedPolicy
from openlm.runs.folder import RunFolder
from openlm.tasks import Observation, Verdicts
from tests.helpers import SMALL_TEST, lively_network


def batch_of(task, length, rows=5):
    return GeneratedSet(task, 0, "test", length, 0, rows).batch(range(rows))


def beam(task, network, batch, width, **settings):
    return BeamSearch(width, **settings).solve(Context(task, network), batch)


@dataclass(frozen=True)
class Line(api.Task):
    """Step left or right from 0 until the instance's number is reached."""

    name = "line"
    network_shape = (1, 2)

    def generate(self, noise, length, density):
        return (noise.uniform(1)[:, 0] * length).long()

    def start(self, instances, noise):
        return torch.zeros_like(instances)

    def observe(self, instances, state):
        return Observation(state[:, None].float())

    def apply(self, instances, state, operator):
        return state + (2 * operator - 1) * self.running(instances, state)

    def running(self, instances, state):
        return state != instances

    def step_limit(self, instances):
        return 30

    def answers(self, instances, state):
        return state

    def verify(self, instances, answers):
        return Verdicts(answers == instances)


def test_a_beam_of_one_is_the_greedy_policy():
    task = Tour()
    network, batch = lively_network(task), batch_of(task, 9)
    found = beam(task, network, batch, 1)
    assert torch.equal(found, rollout(Context(task, network), batch))


def test_a_wide_beam_finds_the_shortest_tour():
    task = Tour()
    batch = batch_of(task, 6)
    tours = torch.tensor([(0, *rest) for rest in itertools.permutations(range(1, 6))])
    shortest = [task.verify(one.expand(120, -1, -1), tours).length.min() for one in batch.instances]
    found = task.verify(batch.instances, beam(task, lively_network(task), batch, 120))
    torch.testing.assert_close(found.length, torch.stack(shortest))


@pytest.mark.parametrize("task", [Tour(), Line()])
def test_a_row_does_not_depend_on_the_others(task):
    network, instances = lively_network(task), GeneratedSet(task, 0, "test", 12, 0, 6)
    together = beam(task, network, instances.batch(range(6)), 3)
    alone = [beam(task, network, instances.batch(range(n, n + 1)), 3) for n in range(6)]
    assert torch.equal(together, torch.cat(alone))


def test_without_duplicates_two_states_cover_a_line():
    task = Line()
    batch = batch_of(task, 30, rows=12)
    ranking = PolicyRanking(task, lively_network(task), None)
    paths = Search(task, ranking, batch, 2, Budget()).run()
    assert paths.is_exhaustive
    assert torch.equal(paths.lengths, batch.instances)
    assert paths.solved.all()


def test_the_memory_follows_each_path():
    """A GRU that is fed its own last operator ranks whole sequences, as brute force does here."""

    @dataclass(frozen=True)
    class Echo(Recall):
        name = "echo"

        def start(self, instances, noise):
            return *super().start(instances, noise), torch.zeros_like(noise.keys)

        def observe(self, instances, state):
            return Observation(8.0 * state[1][:, None] - 4)

        def apply(self, instances, state, operator):
            return state[0] + 1, operator, 2 * state[2] + operator

        def answers(self, instances, state):
            return state[2]

        def verify(self, instances, answers):
            return Verdicts(answers > 1)

    task = Echo()
    for seed in range(6):
        network = build_network(Recurrent, (1, 2), {}, seed)

        def likelihood(sequence, network=network):
            total, hidden = 0, None
            for last, operator in zip((0, *sequence), sequence, strict=False):
                logits, hidden, _ = network(torch.tensor([[8.0 * last - 4]]), hidden)
                total += logits.log_softmax(1)[0, operator].item()
            return total

        sequences = list(itertools.product((0, 1), repeat=5))
        likeliest = max((x for x in range(32) if x > 1), key=lambda x: likelihood(sequences[x]))
        batch = batch_of(task, 5, rows=1)
        assert beam(task, network, batch, 32).tolist() == [likeliest]


def test_the_examples_need_no_change():
    policy = api.train(Tour(), network="mlp_32", length=8, steps=30, batch_size=8, lr=0.01)
    greedy, wide = (
        api.evaluate(policy, length=20, count=16, solver=solver)["test/tour_length"]
        for solver in ("policy", BeamSearch(64))
    )
    assert wide < 0.97 * greedy
    untrained = TrainedPolicy(Recall(), Recurrent(1, 2))
    assert api.evaluate(untrained, length=4, count=9, solver="beam")["test/solved_rate"] == 1


def test_a_time_limit_widens_the_beam_and_always_leaves_an_answer(ticking_clock):
    policy = TrainedPolicy(Tour(), lively_network(Tour()))
    lines = {
        seconds: api.predict(policy, length=9, count=2, solver="beam", time_limit=seconds)
        for seconds in (0, 30)
    }
    assert {line["status"] for own in lines.values() for line in own} == {"solved"}
    assert max(line["width"] for line in lines[0]) <= 16 < max(line["width"] for line in lines[30])
    timed = api.predict(policy, length=9, count=2, solver=BeamSearch(time_limit=30))
    assert [line["answer"] for line in timed] == [line["answer"] for line in lines[30]]


def test_what_cannot_be_searched_is_refused_with_the_reason(openlm, monkeypatch):
    for task, reason in (("shortest_path", "not the choice of one operator"), ("maxsat", "")):
        given = f"task={task}", "solver=beam", "ckpt_path=bundled", "data.test_size=1"
        openlm("evaluate", *given, "logger=csv").refused(f"cannot search task={task}", reason)
    task = Tour()
    network, batch = lively_network(task), batch_of(task, 5)
    with pytest.raises(api.InputError, match="value head"):
        beam(task, network, batch, 2, rank="value")
    monkeypatch.setattr(memory, "host_share", lambda: 10**6)
    with pytest.raises(api.InputError, match="width 10,000 cannot fit"):
        beam(task, network, batch, 10_000)


def test_on_openxor_it_is_the_papers_unguided_beam(openlm):
    openlm("evaluate", "solver=beam", *SMALL_TEST, "logger=csv", "hydra.run.dir=run").ok()
    assert RunFolder(Path("run")).config()["solver"] == {
        "_target_": "openlm.tasks.openxor.beam.Beam",
        "width": 100,
        "guided": False,
    }


@dataclass(frozen=True)
class Route:
    visited: torch.Tensor
    here: torch.Tensor
    turns: torch.Tensor = field(compare=False)


@dataclass(frozen=True)
class HeldKarp(Tour):
    """Tours through the same points to the same last one are duplicates."""

    pays_only_at_the_end: bool = False

    def start(self, instances, noise):
        return self._route(super().start(instances, noise))

    def _route(self, turns):
        return Route(turns >= 0, turns.argmax(1), turns)

    def observe(self, instances, state):
        return super().observe(instances, state.turns)

    def apply(self, instances, state, operator):
        return self._route(super().apply(instances, state.turns, operator))

    def answers(self, instances, state):
        return state.turns.masked_fill(~state.visited, 99).argsort(dim=1, stable=True)

    def reward(self, instances, state):
        return super().reward(instances, state) * (
            state.visited.all(1) | (not self.pays_only_at_the_end)
        )


@pytest.mark.parametrize(("task", "width"), [(HeldKarp(), 90), (HeldKarp(True), 720)])
def test_of_two_duplicates_the_better_is_kept(task, width):
    network, batch = lively_network(Tour()), batch_of(task, 7, rows=12)
    shortest = task.verify(batch.instances, beam(Tour(), network, batch, 720)).length
    found = task.verify(batch.instances, beam(task, network, batch, width))
    torch.testing.assert_close(found.length, shortest)


def test_a_state_of_one_row_may_have_any_stride():
    @dataclass(frozen=True)
    class Strided(Line):
        def start(self, instances, noise):
            return torch.zeros_like(instances[:, None].repeat(1, 3)[:, 0])

    task = Strided()
    batch = batch_of(task, 9, rows=1)
    assert torch.equal(beam(task, lively_network(task), batch, 8), batch.instances)


def test_a_width_that_outlasts_the_time_limit_still_gets_an_answer(monkeypatch):
    run = Search.run

    def too_slow_if_wide(search, may_abandon=False):
        if search.width > 2000:
            search.budget = Budget(0)
        return run(search, may_abandon)

    monkeypatch.setattr(Search, "run", too_slow_if_wide)
    settings = {"task.puzzle": "cube3", "solver.width": 200_000}
    scramble = "R U2 F' L D B2 R' U F2 D' L2 B U' R2 F D2"
    (line,) = api.predict("puzzle", [scramble], solver="beam", time_limit=600, settings=settings)
    assert line["status"] == "solved"


def test_training_validates_and_tests_with_the_solver_that_it_is_given(openlm):
    keys = "task=puzzle", "task.puzzle=cube2", "data.length=3", "trainer.max_steps=0", "logger=csv"
    keys += "task.max_moves=4", "data.val_size=4", "data.test_size=4"
    openlm("train", *keys, "+solver=beam", "solver.width=300", "hydra.run.dir=run").ok()
    figures = RunFolder(Path("run")).metrics()
    assert (figures["val/solved_rate"], figures["test/solved_rate"]) == (1, 1)
    openlm("train", *keys, "+solver=random").refused("runs no policy")
