"""`openlm solve` on binary programs: the competitions' lines and exit codes."""

import itertools
import os
import signal
from pathlib import Path

import numpy as np
import pytest

from openlm.problems.programs import highs
from openlm.problems.programs.families import FAMILIES
from tests.helpers import finish, read_json, read_lines, spawn, wait_for
from tests.tasks.programs.helpers import LP, OPB, SAMPLES, WCNF, write_opb


def solve(openlm, name, text, *flags):
    Path(name).write_text(text)
    return openlm("solve", name, "--max-flips=200", *flags)


@pytest.mark.parametrize(
    ("name", "text", "solver", "ending", "code"),
    [
        ("a.wcnf", WCNF, "policy", "o 4\ns SATISFIABLE\nv 010\n", 10),
        ("a.wcnf", WCNF, "highs", "o 4\ns OPTIMUM FOUND\nv 010\n", 30),
        ("a.wcnf", "h 1 0\n5 -2 0\n", "policy", "o 0\ns OPTIMUM FOUND\nv 10\n", 30),
        ("a.wcnf", "h 1 0\nh -1 0\n", "policy", "s UNKNOWN\n", 0),
        ("a.wcnf", "h 1 0\nh -1 0\n", "cpsat", "s UNSATISFIABLE\n", 20),
        ("a.wcnf", "h 0\n", "policy", "s UNSATISFIABLE\n", 20),
        ("a.opb", OPB, "weighting", "o 4\ns SATISFIABLE\nv -x1 x2 -x3\n", 10),
        ("a.opb", OPB, "cpsat", "o 4\ns OPTIMUM FOUND\nv -x1 x2 -x3\n", 30),
        ("a.opb", "+1 x1 -1 x2 >= 1 ;\n", "policy", "s SATISFIABLE\nv x1 -x2\n", 10),
    ],
)
def test_the_lines_and_the_code_are_the_competitions(openlm, name, text, solver, ending, code):
    result = solve(openlm, name, text, f"--solver={solver}")
    assert (result.out[-len(ending) :], result.code) == (ending, code)
    assert all(line.startswith("o ") for line in result.out.removesuffix(ending).splitlines())


def test_an_empty_file_is_refused_and_a_formula_of_no_clauses_solved(openlm):
    solve(openlm, "a.wcnf", "").refused("empty")
    assert solve(openlm, "a.wcnf", "p wcnf 0 0\n").code == 30


def test_an_lp_file_gets_a_json_line_with_the_names(openlm):
    (line,) = solve(openlm, "a.lp", LP).ok().lines
    expected = {"values": [0, 1, 0], "cost": 4, "status": "feasible", "names": ["x1", "x2", "x3"]}
    assert line == {"id": "a.lp", **expected, "bound": None, "gap": None}
    result = solve(openlm, "a.lp", LP.replace("x2 >= 1", "x2 >= 3"))
    assert (result.code, result.lines[0]["status"]) == (1, "unsatisfiable")


@pytest.mark.parametrize("name", SAMPLES)
def test_the_task_is_told_from_the_content(openlm, name):
    result = solve(openlm, "input", SAMPLES[name])
    assert "o 4\n" in result.out or result.lines[0]["cost"] == 4


def test_a_folder_is_evaluated(openlm):
    Path("folder").mkdir()
    for name in ("a.opb", "a.wbo", "a.lp", "a.mps"):
        Path("folder", name).write_text(SAMPLES[name])
    settings = ["data.test_path=folder", "task.max_work=1", "ckpt_path=bundled", "logger=csv"]
    result = openlm("evaluate", "task=binary_program", *settings, "hydra.run.dir=run").ok()
    assert "bundled policy for covers" in result.err
    assert [line["cost"] for line in read_lines("run/predictions.jsonl")] == [4] * 4
    figures = read_json("run/metrics.json")
    assert (figures["test/solved_rate"], figures["test/cost"]) == (1, 4)


@pytest.mark.parametrize(
    ("solver", "number"),
    [("policy", signal.SIGTERM), ("cpsat", signal.SIGINT), ("highs", signal.SIGTERM)],
)
def test_costs_come_as_they_are_found_and_a_signal_gets_the_best(tmp_path, solver, number):
    program = FAMILIES["auction"](np.random.default_rng(0), 900)
    write_opb(program, tmp_path / "a.opb")
    command = "-m", "openlm", "solve", "a.opb", "--time-limit=600", f"--solver={solver}"
    process = spawn(tmp_path, *command)
    printed = tmp_path / "stdout"
    wait_for(lambda: printed.exists() and "\n" in printed.read_text(), process)
    os.kill(process.pid, number)
    result = finish(process, tmp_path)
    lines = [line.split() for line in result.out.splitlines()]
    costs = [int(words[1]) for words in lines if words[0] == "o"]
    values = [word[0] != "-" for words in lines if words[0] == "v" for word in words[1:]]
    assert costs == sorted(set(costs))
    assert (result.code, program.cost(values)) == (10, costs[-1])


def test_highs_is_stopped_though_it_heeds_nothing(openlm, monkeypatch):
    workers, send = [], highs._Worker.send

    def frozen_after_a_solution(worker, request):
        send(worker, request)
        workers.append(worker)
        first = worker.replies.get(timeout=60)
        worker.process.send_signal(signal.SIGSTOP)
        worker.replies.put(first)

    monkeypatch.setattr(highs._Worker, "send", frozen_after_a_solution)
    write_opb(FAMILIES["auction"](np.random.default_rng(0), 900), Path("a.opb"))
    result = openlm("solve", "a.opb", "--solver=highs", "--time-limit=0.5")
    assert (result.code, workers[0].process.poll()) == (10, -signal.SIGKILL)


@pytest.mark.parametrize("solver", ["highs", "cpsat"])
def test_no_proof_is_claimed_that_a_float_cannot_give(openlm, solver):
    result = solve(
        openlm, "a.wcnf", f"h 1 2 0\n{2**53 + 1} -1 0\n{2**53} -2 0\n", f"--solver={solver}"
    )
    assert result.code == {"highs": 10, "cpsat": 30}[solver]
    rng = np.random.default_rng(0)
    every = np.array(list(itertools.product((0, 1), repeat=12)))
    for _ in range(8):
        literals = (rng.permutation(11)[:2] + 1 for _ in range(50))
        clauses = [(int(rng.integers(1, 9)), x * rng.choice([-1, 1], 2)) for x in literals]
        text = f"h 12 0\n{2**60} -12 0\n" + "".join(f"{w} {a} {b} 0\n" for w, (a, b) in clauses)
        paid = sum(w * (every[:, abs(x) - 1] != (x > 0)).all(1) for w, x in clauses)
        result = solve(openlm, "a.wcnf", text, f"--solver={solver}")
        assert result.code == 10 or f"o {2**60 + int(paid.min())}\n" in result.out


def test_highs_does_not_take_nearly_whole_for_whole(openlm):
    def terms(base, rests):
        return " ".join(f"+{base + rest} x{n}" for n, rest in enumerate(rests, 1))

    costs, row = terms(10**8, [4, 3, 0, 3, 0, 4, 2]), terms(10**6, [2, 0, 3, 3, 1, 4, 0])
    result = solve(openlm, "a.opb", f"min: {costs};\n{row} >= 4000008;\n", "--solver=highs")
    assert result.code == 10 or "o 400000006\n" in result.out
