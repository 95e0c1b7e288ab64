"""Mixed-integer programs through the commands, and through PuLP."""

import json
import signal
from pathlib import Path

import pulp
import pytest

from openlm.pulp import OpenLMSolver
from tests.helpers import finish, spawn, wait_for
from tests.tasks.programs.helpers import OPB

# The best is to open b alone, and send it all 7: 12 + 3 x 7 + 1.5.
SITES = """Minimize
 cost: 30 a + 12 b + 1 to_a + 3 to_b + 1.5
Subject To
 demand: to_a + to_b >= 7
 room_a: to_a - 10 a <= 0
 room_b: to_b - 10 b <= 0
Binary
 a b
End
"""
BY_A = "=obj= 38.5\na 1\nto_a 7\n"


def write(name, text):
    Path(name).write_text(text)
    return name


def test_an_answer_is_written_and_verified(openlm):
    result = openlm("solve", write("a.lp", SITES), "-o", "a.sol").ok()
    (line,) = result.lines
    assert (line["status"], line["cost"], line["bound"], line["gap"]) == ("optimal", 34.5, 34.5, 0)
    assert Path("a.sol").read_text() == "=obj= 34.5\na 0\nb 1\nto_a 0.0\nto_b 7.0\n"
    for answer in ("a.sol", write("a.json", result.out)):
        assert openlm("verify", "a.lp", answer).ok().out == "valid: cost 34.5\n"


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (BY_A, None),
        ("# Objective value = 38.5\r\na\t1\r\nb -0\r\nto_a 7e0\r\n", None),
        ("solution status: optimal\nobjective value: 38.5\na 1 (obj:30)\nto_a 7 (obj:1)\n", None),
        ("a 1\nto_a 6", "demand is 6, and must be at least 7"),
        ("a 0.7\nto_a 7", "a is 0.7, and must be whole"),
        (BY_A.replace("38.5", "38"), "it states a cost of 38, but has 38.5"),
    ],
)
def test_verify_says_what_is_wrong(openlm, answer, reason):
    result = openlm("verify", write("a.lp", SITES), write("a.sol", answer), "--json")
    assert (result.code, json.loads(result.out)["reason"]) == (int(bool(reason)), reason)


@pytest.mark.parametrize(
    ("start", "flags", "cost"),
    [
        (BY_A, ["--time-limit=0"], 38.5),
        (BY_A, ["--max-changes=1"], 38.5),
        (BY_A, ["--max-changes=2", "--solver=highs"], 34.5),
        ("a 1\n", ["--max-changes=0"], 38.5),
        ("b 1\n", ["--max-changes=0"], 34.5),
        ("=obj= 0\n", ["--max-changes=1"], 34.5),  # no solution, but next to one
    ],
)
def test_a_start_is_kept_completed_or_mended(openlm, start, flags, cost):
    result = openlm("solve", write("a.lp", SITES), "--start", write("a.sol", start), *flags).ok()
    assert result.lines[0]["cost"] == cost
    assert ("The start is no solution" in result.err) == (start == "=obj= 0\n")


def test_bad_starts_and_flags_are_refused(openlm):
    solve = "solve", write("a.lp", SITES)
    openlm(*solve, "--start", write("a.sol", "c 1")).refused("no variable c")
    openlm(*solve, "--start", write("a.sol", "a 1\na 0")).refused("line 2", "two values")
    openlm(*solve, "--start", write("a.sol", "a 1,0")).refused("line 1")
    openlm(*solve, "--max-changes=1").refused("counted from a start")
    openlm(*solve, "--solver=cpsat").refused("only variables of 0 or 1")
    openlm(*solve, "--task=binary_program").refused("to_a is continuous", "task=mip")
    openlm("solve", write("a.opb", OPB), "--max-changes=1").refused("from a start")


def test_the_rows_that_clash_are_named(openlm):
    result = openlm("solve", write("a.lp", SITES.replace(">= 7", ">= 21\n spare: a + b >= 1")))
    assert (result.code, result.lines[0]["status"]) == (1, "unsatisfiable")
    assert "demand, room_a, room_b cannot all hold" in result.err


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_process_and_gets_the_best_answer(tmp_path, number):
    """Such equations in whole numbers keep HiGHS busy for hours."""
    problem = pulp.LpProblem("split")
    chosen = [problem.add_variable(f"x{n}", cat="Binary") for n in range(50)]
    misses = [problem.add_variable(f"miss{n}", 0) for n in range(6)]
    problem += pulp.lpSum(misses)
    for row, miss in enumerate(misses):
        sizes = [(37 * (n + 3) ** 2 * (row + 2) + 11 * n * row**2) % 101 for n in range(50)]
        problem += pulp.lpDot(sizes, chosen) + miss == sum(sizes) // 2
    problem.writeLP(tmp_path / "a.lp")
    process = spawn(tmp_path, "-m", "openlm", "solve", "a.lp", "--time-limit=200")
    wait_for(lambda: "bound" in (tmp_path / "stderr").read_text(), process)
    tasks = Path(f"/proc/{process.pid}/task").glob("*/children")
    children = [pid for path in tasks for pid in path.read_text().split()]
    process.send_signal(number)
    result = finish(process, tmp_path)
    if number == signal.SIGTERM:
        assert (result.code, result.lines[0]["status"]) == (143, "feasible")
    assert children
    wait_for(lambda: not any(map(is_alive, children)), Forever, timeout=20)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class Forever:
    poll = kill = wait = staticmethod(lambda: None)


def test_pulp():
    problem = pulp.LpProblem("plan", pulp.LpMaximize)
    chairs, tables = (problem.add_variable(name, 0, 20, "Integer") for name in ("chairs", "tables"))
    overtime = problem.add_variable("overtime", 0, 3.5)
    problem += 5 * chairs + 12 * tables - overtime + 2
    problem += 2 * chairs + 5 * tables <= 20 + overtime, "hours"
    problem += chairs == 2 * tables, "sets"
    assert problem.solve(OpenLMSolver()) == problem.sol_status == pulp.LpStatusOptimal
    assert (chairs.value(), tables.value(), problem.objective.value()) == (4, 2, 46)

    chairs.varValue, tables.varValue = 2, 1
    problem.solve(OpenLMSolver(msg=False, warmStart=True, maxChanges=1))
    assert problem.objective.value() == 24

    problem += tables >= 3, "order"
    assert problem.solve(solver := OpenLMSolver()) == pulp.LpStatusInfeasible
    assert (solver.line["clash"], tables.value()) == (["hours", "sets", "order"], None)
