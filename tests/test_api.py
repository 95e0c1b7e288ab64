"""The Python API does all that `openlm solve` does, is documented, and leaves nothing behind."""

import inspect
import re
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path

import networkx
import pytest
import torch
from sudoku import Sudoku

import openlm as api
from openlm import operators, rollout, search, tasks
from openlm.core.budget import Budget
from openlm.experiment.setup import Setup
from openlm.tasks.coloring.task import Coloring
from openlm.tasks.sat.task import SAT
from tests.helpers import ROOT, python
from tests.test_examples import GRID, PUZZLE

PETERSEN = networkx.petersen_graph()
COLORING_CKPT = ROOT / "openlm/bundled/coloring.ckpt"
STRUCTURED = "p cnf 6 6\n1 2 0\n-1 3 4 0\n-2 -3 0\n-4 5 6 0\n-5 -6 0\n2 -6 4 0\n"


def write_graph(name, graph):
    edges = "".join(f"e {u + 1} {v + 1}\n" for u, v in graph.edges)
    Path(name).write_text(f"p edge {len(graph)} {graph.number_of_edges()}\n{edges}")
    return name


@pytest.mark.parametrize(
    ("task", "flags", "settings"),
    [
        ("coloring", [], {"task.colors": None}),
        ("coloring", ["--colors=7"], {"task.colors": 7}),
        ("maxcut", [], {}),
    ],
)
def test_predict_gives_what_the_command_prints(openlm, task, flags, settings):
    path = write_graph("g.col", networkx.gnm_random_graph(40, 200, seed=0))
    printed = openlm("solve", path, f"--task={task}", "--max-flips=3000", "--seed=3", *flags).ok()
    assert api.predict(task, path, max_flips=3000, seed=3, settings=settings) == printed.lines


def test_predict_chooses_the_sat_policy_as_the_command_does(openlm, caplog):
    Path("f.cnf").write_text(STRUCTURED)
    printed = openlm("solve", "f.cnf")
    with caplog.at_level("INFO", "openlm"):
        (line,) = api.predict("sat", "f.cnf", time_limit=60)
        assert "structured formulas" in caplog.text
        caplog.clear()
        api.predict(api.load_policy(task="sat"), "f.cnf", time_limit=60)
        assert "structured formulas" not in caplog.text
    assert printed.out == f"s SATISFIABLE\nv {' '.join(map(str, line['assignment']))} 0\n"


def test_the_fewest_colours_and_a_cut_within_a_time(ticking_clock):
    graphs = [PETERSEN, networkx.complete_graph(6)]
    fewest = {"time_limit": 3, "settings": {"task.colors": None}}
    lines = api.predict("coloring", graphs, **fewest)
    assert [(len(set(one["colors"])), one["status"]) for one in lines] == [
        (3, "solved"),
        (6, "solved"),
    ]
    figures = api.evaluate("coloring", graphs, **fewest)
    assert (figures["test/solved_rate"], figures["test/mean_colors"]) == (1, 4.5)
    assert api.predict("maxcut", PETERSEN, time_limit=2)[0]["cut"] == 12
    assert api.evaluate("maxcut", graphs, time_limit=2)["test/best_cut"] == (12 + 9) / 2


def test_a_colouring_that_is_cut_short_does_not_replace_a_better_one(monkeypatch):
    prepare, answers_within = Setup.prepare, Coloring.answers_within
    results = []

    def spent_after_two_colours(setup, task, record, budget):
        return prepare(setup, task, record, budget if task.colors == 2 else Budget(0))

    def watched(*arguments):
        for answer in answers_within(*arguments):
            results.append(answer.cost)
            yield answer

    monkeypatch.setattr(Setup, "prepare", spent_after_two_colours)
    monkeypatch.setattr(Coloring, "answers_within", watched)
    api.predict(Coloring(colors=None), networkx.cycle_graph(41), max_flips=2000)
    assert set(results) == {0}  # the failed search with two colours is never an answer


def test_a_race_reports_its_winner_alone_so_that_its_line_follows_from_the_seed():
    (line,) = api.predict("coloring", networkx.cycle_graph(300), max_flips=10**5)
    assert len({count for count in line["flips"] if count is not None}) == 1


def test_evaluate_counts_an_instance_as_solved_if_any_racing_search_solves_it():
    size = {"length": 60, "density": 4.2, "count": 6}
    figures = api.evaluate("sat", time_limit=60, **size)
    assert (figures["test/instances"], figures["test/solved_rate"]) == (6, 1)
    assert api.evaluate("sat", max_flips=0, **size)["test/solved_rate"] == 0
    fewest = api.evaluate("coloring", max_flips=999, settings={"task.colors": None}, **size)
    assert 3 <= fewest["test/mean_colors"] <= 4


def test_a_time_limit_ends_a_hopeless_search(ticking_clock):
    (line,) = api.predict(
        "coloring", networkx.complete_graph(5), time_limit=1, settings={"task.colors": 3}
    )
    assert (line["status"], line["conflicts"]) == ("gave_up", 2)


@pytest.mark.parametrize(
    ("task", "settings", "searches"),
    [("coloring", {}, 4), ("coloring", {"task.tries": 7}, 7), (Coloring(tries=2), {}, 2)],
)
def test_what_the_caller_has_set_wins_over_a_races_defaults(task, settings, searches):
    (line,) = api.predict(task, PETERSEN, time_limit=60, settings=settings | {"task.colors": 3})
    assert len(line["flips"]) == searches


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("shortest_path", {"time_limit": 1}, "takes no time limit"),
        ("coloring", {"time_limit": -1}, "time_limit must be"),
        ("coloring", {"max_flips": 0.5}, "max_flips must be"),
        ("coloring", {"settings": {"task.colors": None}}, "give time_limit"),
    ],
)
def test_a_limit_that_makes_no_sense_is_refused(task, options, message):
    with pytest.raises(api.InputError, match=message):
        api.predict(task, PETERSEN, **options)


def test_a_users_search_task_takes_limits(openlm, ticking_clock):
    Path("two.sudoku").write_text(f"{PUZZLE}\n55{PUZZLE[2:]}")
    command = "solve", "two.sudoku", "--task=sudoku.Sudoku", "--ckpt", COLORING_CKPT
    result = openlm(*command, "--time-limit=2")
    assert (result.code, [line["status"] for line in result.lines]) == (1, ["solved", "gave_up"])
    assert result.lines[0]["grid"] == GRID
    assert openlm(*command, "--max-flips=3").lines[0]["flips"] == [None] * 4
    policy = api.load_policy(COLORING_CKPT)
    assert api.predict(policy, "two.sudoku", task=Sudoku(), time_limit=2)[0]["grid"] == GRID


@dataclass(frozen=True)
class MySAT(SAT):
    name = "my_sat"


def test_a_users_subclass_keeps_its_own_tries_and_its_json_lines(openlm):
    Path("f.cnf").write_text(STRUCTURED)
    command = "solve", "f.cnf", f"--task={__name__}.MySAT", "--solver=walksat"
    assert len(openlm(*command).ok().lines[0]["flips"]) == 25
    assert openlm(*command, "--max-flips=99").ok().lines[0]["status"] == "solved"


@dataclass
class Constant(api.Solver):
    """Every variable gets the same value."""

    value: int = 0

    takes_search_steps = False

    def solve(self, context, batch):
        problems = batch.instances
        assignment = torch.from_numpy(problems.blank_assignments()) + self.value
        return search.Answers(assignment, steps=torch.zeros(len(problems), dtype=torch.int64))


def test_a_users_solver_works_in_solve(openlm):
    Path("f.cnf").write_text("p cnf 2 3\n1 2 0\n1 -2 0\n-1 2 0\n")
    assert openlm("solve", "f.cnf", f"--solver={__name__}.Constant").out == "s UNKNOWN\n"
    Path("mine/solver").mkdir(parents=True)
    Path("mine/solver/true.yaml").write_text(f"_target_: {__name__}.Constant\nvalue: 1\n")
    result = openlm("solve", "f.cnf", "--config-dir=mine", "--solver=true")
    assert (result.code, result.out) == (10, "s SATISFIABLE\nv 1 2 0\n")
    cut = "solve", write_graph("g.col", PETERSEN), "--task=maxcut", f"--solver={__name__}.Constant"
    assert openlm(*cut).ok().lines[0]["cut"] == 0


LEAVES_NOTHING = """
import signal, threading, networkx, torch, openlm

def state():
    numbers = sorted(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP})
    return threading.enumerate(), [signal.getsignal(number) for number in numbers]

torch.set_num_threads(2)
before = state()
small = {"data.curriculum": [20], "data.test_length": 20, "data.test_size": 1, "task.max_flips": 99}
policy = openlm.train("coloring", steps=2, length=20, folder="run", settings=small)
assert state() == before, "train"
openlm.predict(policy, networkx.petersen_graph(), time_limit=5)
openlm.evaluate(policy, length=20, count=3)
assert state() == before, "predict"
"""


def test_a_library_call_leaves_no_thread_or_signal_handler(tmp_path):
    (tmp_path / "program.py").write_text(LEAVES_NOTHING)
    python(tmp_path, "program.py").ok()


def public_callables():
    """Each exported name, and the public methods of each exported class."""
    for module in (api, operators, rollout, search, tasks):
        for name in module.__all__:
            value = getattr(module, name)
            yield name, value
            for member in dir(value) if isinstance(value, type) else ():
                method = inspect.getattr_static(value, member)
                method = getattr(method, "__func__", getattr(method, "fget", method))
                is_ours = str(getattr(method, "__module__", "")).startswith("openlm")
                # Lightning's hooks are documented by Lightning.
                is_hook = value is api.OpenLM and member not in ("load_from_checkpoint", "forward")
                if inspect.isfunction(method) and is_ours and member[0] != "_" and not is_hook:
                    yield f"{name}.{member}", getattr(value, member)


def test_everything_public_explains_its_arguments():
    missing = []
    for name, value in public_callables():
        doc = inspect.getdoc(value) or ""
        if isinstance(value, type):
            has_settings = issubclass(value, api.Task) or value is api.InputError
            arguments = [x.name for x in fields(value) if x.init] if is_dataclass(value) else []
            arguments = [] if has_settings else arguments or getattr(value, "_fields", [])
            doc = "" if doc.startswith(f"{value.__name__}(") else doc
        else:
            arguments = [] if isinstance(value, property) else inspect.signature(value).parameters
        unexplained = [x for x in arguments if x != "self" and not re.search(rf"\b{x}\b", doc)]
        if not doc or unexplained:
            missing.append(f"{name}: {', '.join(unexplained)}")
    assert missing == []
