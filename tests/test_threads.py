"""Two threads give the answers of one. The other tests all run on one."""

import threading

import pytest
import torch

import openlm
from openlm.core import threads
from openlm.tasks.openxor import cpu
from openlm.tasks.openxor.cpu import rows

SHORT = {"task.tries": 5, "task.max_flips": 300}


@pytest.fixture
def on_two_threads(monkeypatch):
    """Gives a function that runs work on two threads, and checks that the pool was given some."""
    monkeypatch.setattr(cpu, "WORTH_LOADING", 0)
    monkeypatch.setattr(rows, "_WORTH_THREADS", 0)
    asked, pool = [], threads.ThreadPoolExecutor
    monkeypatch.setattr(
        threads, "ThreadPoolExecutor", lambda size: asked.append(size) or pool(size)
    )

    def run(work):
        torch.set_num_threads(2)
        try:
            result = work()
        finally:
            torch.set_num_threads(1)
        assert asked
        return result

    return run


@pytest.mark.parametrize(
    ("task", "solver", "settings"),
    [
        ("openxor", "policy", {}),
        ("openxor", "policy", {"decoding": "sample"}),
        ("sat", "policy", SHORT),
        ("sat", "probsat", SHORT),
        ("sat", "paws", SHORT),
        ("coloring", "policy", SHORT),
        ("coloring", "tabucol", SHORT),
        ("maxcut", "policy", SHORT),
        ("maxcut", "annealing", SHORT),
    ],
)
def test_two_threads_give_the_answers_of_one(on_two_threads, task, solver, settings):
    def answers():
        return openlm.predict(task, solver=solver, length=90, count=37, settings=settings)

    assert on_two_threads(answers) == answers()


def test_two_threads_evolve_the_weights_of_one(on_two_threads):
    def weights():
        policy = openlm.train("coloring", steps=3, settings={"data.curriculum": [30]})
        return policy.network.state_dict()

    torch.testing.assert_close(on_two_threads(weights), weights())


def test_both_threads_work_and_every_row_is_done_once(on_two_threads):
    both_working, done = threading.Barrier(2, timeout=60), []

    def work(first, end):
        both_working.wait()
        done.extend(range(first, end))

    on_two_threads(lambda: threads.in_parallel(work, 101, 4))
    assert sorted(done) == list(range(101))


@pytest.mark.parametrize("failing_share", range(4))
def test_an_error_in_any_share_reaches_the_caller(on_two_threads, failing_share):
    def work(first, end):
        if first == failing_share:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        on_two_threads(lambda: threads.in_parallel(work, 4, 2))
