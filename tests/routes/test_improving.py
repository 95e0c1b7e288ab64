"""Improving an answer part by part."""

import signal
from dataclasses import replace

import numpy as np
import pytest

import openlm as api
from openlm.core import keys, stop
from openlm.core.batch import Context
from openlm.core.budget import Budget
from openlm.core.improving import improve
from openlm.problems.routes.instance import ROUNDINGS, routes_of
from openlm.routing import cells
from openlm.routing.rerouting import Rerouting
from tests.helpers import DATA, needs_data, read_lines
from tests.routes.helpers import (
    SMALL_VRP,
    TASKS,
    as_fields,
    in_whole_units,
    instance_of,
    least_cost,
    untrained,
    write,
)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("customers", [1, 2, 3, 12, 40, 230])
def test_the_answer_stays_valid_and_its_cost_true_however_wild_the_repairs(task, customers):
    instance = in_whole_units(instance_of(task, customers, customers), ROUNDINGS["CEIL_2D"])
    network = untrained(task, prior=False)
    answer = Rerouting(Context(task, network), instance, keys.key_of(0, "tests", 0))
    costs = [answer.best_cost]
    for temperature in (0.0, 1e9, 30.0, 30.0, 0.0, 0.0):
        parts = answer.choose_parts(0.0)
        answer.plan.take(parts, answer.repair(parts, Budget()), temperature)
        arrays = answer.plan._arrays
        present = answer.plan._visits(arrays.links)
        for visits, cost in zip((present, answer.plan.best_visits()), arrays.costs, strict=True):
            assert instance.fault_of(routes_of(visits)) is None
            assert instance.cost_of(routes_of(visits)) == cost
        costs.append(answer.best_cost)
    assert costs == sorted(costs, reverse=True)


@pytest.mark.parametrize("task", TASKS)
def test_small_instances_end_at_the_optimum(task):
    instances = [instance_of(task, 6, seed) for seed in range(2)]
    lines = api.predict(task.name, list(map(as_fields, instances)), max_flips=100)
    assert [line["cost"] for line in lines] == pytest.approx(list(map(least_cost, instances)))


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("kind", ["varied", "one place", "a line"])
def test_cells_divide_any_instance(task, kind):
    instance = instance_of(task, 1234)
    points = {"varied": 1, "one place": 0, "a line": np.array([1, 0])}[kind] * instance.points
    instance = replace(instance, points=points)
    found = cells.cells_of(instance)
    assert max(map(len, found)) <= cells.CELL < 4 * np.mean(list(map(len, found)))
    assert instance.fault_of(cells.routes_through(instance, found)) is None
    (line,) = api.predict(task.name, as_fields(instance), max_flips=1)
    assert instance.fault_of(line["routes"]) is None


def test_parts_alone_make_the_result_follow_from_the_seed():
    fields = as_fields(instance_of(TASKS[1], 120))
    one, again, other = (api.predict("cvrp", fields, max_flips=48, seed=x) for x in (1, 1, 2))
    assert one == again != other
    assert one[0]["cost"] < api.predict("cvrp", fields, max_flips=1, seed=1)[0]["cost"]


def test_the_loop_reports_at_once_now_and_then_and_at_the_end(ticking_clock):
    class Halving:
        best_cost = 1.0

        def choose_parts(self, progress):
            seen.append(progress)
            return [0]

        def repair(self, parts, budget):
            return self.best_cost / 2

        def keep(self, parts, repairs, progress):
            self.best_cost = repairs

    seen, answer = [], Halving()
    reported = [answer.best_cost for _ in improve(answer, Budget(3.0))]
    assert (reported[0], reported[-1]) == (1.0, 0.5 ** len(seen))
    assert 3 < len(reported) < len(seen)
    assert seen == sorted(seen)
    assert 0.9 < seen[-1] < 1


def test_a_signal_still_gives_the_best_answer(openlm, monkeypatch):
    keep = Rerouting.keep
    monkeypatch.setattr(
        Rerouting, "keep", lambda *given: (keep(*given), stop.request(signal.SIGTERM))
    )
    result = openlm("solve", write("a.vrp", SMALL_VRP), "--time-limit=1000", "-o", "a.jsonl")
    assert result.code == 143
    assert [line["cost"] for line in result.lines] == [40]
    assert read_lines("a.jsonl") == result.lines


@needs_data
@pytest.mark.parametrize(("name", "best"), [("X-n110-k13", 14_971), ("pr1002", 259_045)])
def test_public_files(openlm, name, best):
    path = DATA / f"routes/{name}.vrp"
    assert openlm("verify", path, path.with_suffix(".sol")).ok().out == f"valid: cost {best}\n"
    (line,) = openlm("solve", path, "--max-flips=1000").ok().lines
    assert best <= line["cost"] < 1.06 * best
    started = openlm("solve", path, "--max-flips=100", "--start", path.with_suffix(".sol"))
    assert started.ok().lines[0]["cost"] == best
