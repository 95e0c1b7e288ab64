"""Which abilities a user's task has, and the solvers that suit it."""

import re
from dataclasses import dataclass

import pytest
from memory import Recall
from sorting import Sorting
from sudoku import Sudoku
from tour import Tour

import openlm as api
from openlm.search import SearchTask
from openlm.tasks.coloring.task import Coloring
from openlm.tasks.maxcut.task import MaxCut
from openlm.tasks.sat.task import SAT
from tests.helpers import ROOT

SHORT = {"task.tries": 2, "task.max_flips": 2000}


def helper(self, noise):
    raise AssertionError("this is the task's own helper")


def test_a_helper_is_not_taken_for_an_ability(tmp_path):
    names = ["demonstrate", "draw", "certify", "explore", "rollout_path", "read"]
    members = dict.fromkeys(names, helper)
    kind = dataclass(frozen=True)(type("Mine", (Sorting,), {"name": "mine", **members}))
    few = {"data.test_size": 2, "data.val_size": 2}
    policy = api.train(kind(), length=3, steps=1, folder=tmp_path, settings=few)
    assert len(api.predict(policy, length=3, count=2)) == 2


def test_a_method_without_its_ability_is_refused_with_the_class_to_inherit():
    members = {"demonstrate": lambda self, instances: None, "read": lambda self, path: None}
    task = type("Mine", (Sorting,), members)()
    with pytest.raises(api.InputError, match=r"inherit openlm\.tasks\.Teacher"):
        api.train(task, objective="imitation", length=3, steps=1)
    with pytest.raises(api.InputError, match=r"inherit openlm\.tasks\.FileFormat"):
        api.predict(task, __file__, solver="random")


@pytest.mark.parametrize("kind", [api.Task, SearchTask])
def test_every_member_of_a_task_is_in_the_docs(kind):
    pages = "".join((ROOT / "docs" / name).read_text() for name in ("reference.md", "settings.md"))
    members = [name for name in dir(kind) if not name.startswith("_")]
    assert [name for name in members if not re.search(rf"`(task\.)?{name}[`(=]", pages)] == []


@pytest.mark.parametrize("solver", ["walksat", "probsat", "novelty", "fms", "paws"])
@pytest.mark.parametrize(
    ("task", "length", "density"), [(SAT(), 20, 3), (Coloring(), 30, 2), (Sudoku(), 12, 0)]
)
def test_a_hand_made_rule_solves_any_problem_that_it_suits(solver, task, length, density):
    options = {"solver": solver, "length": length, "density": density, "count": 2}
    if solver == "paws" and task.name != "sat":
        with pytest.raises(api.InputError, match="two values"):
            api.evaluate(task, **options, settings=SHORT)
    else:
        assert api.evaluate(task, **options, settings=SHORT)["test/solved_rate"] == 1


def test_paws_cuts_better_than_chance():
    options = {"length": 40, "density": 6, "count": 2, "settings": SHORT}
    paws, chance = (api.evaluate(MaxCut(), solver=name, **options) for name in ("paws", "random"))
    assert paws["test/best_cut"] > chance["test/best_cut"] > 60


def test_a_tasks_own_solvers_serve_its_subclasses():
    @dataclass(frozen=True)
    class Timetable(Coloring):
        name = "timetable"

    figures = api.evaluate(Timetable(), solver="dsatur", length=20, density=2, count=2)
    assert figures["test/solved_rate"] == 1
    with pytest.raises(api.InputError, match="for task=coloring"):
        api.evaluate(Sudoku(), solver="dsatur", length=2)


@pytest.mark.parametrize(
    "task", ["openxor", "sat", "coloring", "maxcut", "mix", "shortest_path", Tour(), Sorting()]
)
def test_the_random_solver_serves_every_task(task):
    settings = SHORT if task in ("sat", "coloring", "maxcut", "mix") else {}
    size = {"length": 20, "density": 0.1 if task == "openxor" else 4, "settings": settings}
    three, two = (api.predict(task, solver="random", count=n, **size) for n in (3, 2))
    assert three[:2] == two
    assert two != api.predict(task, solver="random", count=2, seed=1, **size)


def test_the_random_solver_is_as_good_as_chance():
    figures = api.evaluate(Recall(), solver="random", length=3, count=2000)
    assert figures["test/solved_rate"] == pytest.approx(0.5, abs=0.04)
    assert api.evaluate(Tour(), solver="random", length=6, count=9)["test/solved_rate"] == 1
