"""Binary programs under a time limit, where HiGHS has them too, and their starts and answers."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest

import openlm as api
from openlm.problems.mixed.excuses import Excuses
from openlm.problems.mixed.model import Model
from openlm.problems.mixed.program import checked_already
from openlm.search import BinaryProgram
from tests.tasks.programs.helpers import OPB, SAMPLES, WCNF, odd_program, optimum


def write(name, text):
    Path(name).write_text(text)
    return name


@pytest.mark.parametrize("decimals", [False, True])
def test_with_its_excuses_every_point_has_its_cost_and_none_can_be_spared(decimals):
    for seed in range(25):
        program = odd_program(seed, 4, 5, decimals)
        program.cost_limit = [None, 2, 2.5][seed % 3]
        excuses = Excuses(program)
        mixed = checked_already(excuses.linear)
        for values in itertools.product((0, 1), repeat=4):
            x, cost = excuses.completed(np.array(values)), program.cost(values)
            if cost is None:
                assert mixed.cost(x) is None
            else:
                assert float(mixed.cost(x)) == pytest.approx(float(cost))
                for excuse in 4 + np.flatnonzero(x[4:]):
                    assert mixed.fault(x * (np.arange(len(x)) != excuse))


def test_the_default_proves_the_optimum():
    programs = [odd_program(seed, decimals=seed % 2) for seed in range(8)]
    lines = api.predict("binary_program", programs, time_limit=5)
    for program, line in zip(programs, lines, strict=True):
        best = optimum(program)
        assert line["status"] == ("unsatisfiable" if best is None else "optimal")
        assert line["cost"] == (best and pytest.approx(float(best)))


@pytest.mark.parametrize("name", ["a.wcnf", "a.opb", "a.wbo"])
def test_an_answer_is_proved_written_and_verified(openlm, name):
    result = openlm("solve", write(name, SAMPLES[name]), "-o", "a.sol", "--time-limit=5")
    assert result.code == 30
    assert Path("a.sol").read_text() == "=obj= 4\nx1 0\nx2 1\nx3 0\n"
    for answer in ("a.sol", write("printed", result.out)):
        assert openlm("verify", name, answer).ok().out == "valid: cost 4\n"


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("c by another solver\r\no 9\r\no 5\r\ns SATISFIABLE\r\nv 1 -2\r\nv 3 0\r\n", None),
        ("o 4\ns OPTIMUM FOUND\nv 101\n", "it states a cost of 4, but has 5"),
        ("x1 1", "row[1] is hard, and does not hold"),
        ("x2 0.5", "x2 is 0.5, and must be 0 or 1"),
    ],
)
def test_verify_says_what_is_wrong(openlm, answer, reason):
    result = openlm("verify", write("a.wcnf", WCNF), write("a.sol", answer), "--json")
    assert (result.code, json.loads(result.out)["reason"]) == (int(bool(reason)), reason)


@pytest.mark.parametrize(
    ("start", "flags", "cost"),
    [
        ("x1 1\nx2 0\nx3 1", ["--time-limit=0"], 5),
        ("x1 1\nx2 0\nx3 1", ["--max-flips=0", "--solver=weighting"], 5),
        ("x1 1\nx2 0\nx3 1", ["--max-changes=2", "--time-limit=5"], 5),
        ("x1 1\nx2 0\nx3 1", ["--max-changes=3", "--max-flips=200"], 4),
        ("x1 1", ["--max-changes=0", "--time-limit=5"], 5),
    ],
)
def test_a_start_is_kept_or_improved_within_its_changes(openlm, start, flags, cost):
    result = openlm("solve", write("a.opb", OPB), "--start", write("a.sol", start), *flags)
    assert f"o {cost}\ns " in result.out


def test_the_clauses_that_clash_are_named(openlm):
    result = openlm("solve", write("a.wcnf", "3 2 0\nh 1 0\nh 2 3 0\nh -1 0\n"), "--time-limit=5")
    assert result.code == 20
    assert "row[1], row[3] cannot all hold" in result.err
    start = "--start", write("a.sol", "=obj= 0"), "--max-changes=0"
    assert "max_changes cannot" in openlm("solve", write("b.wcnf", WCNF), *start).err


def test_bad_answers_and_flags_are_refused(openlm):
    answer = write("printed", "s SATISFIABLE\nv x1 -x1 x3\n")
    openlm("verify", write("a.opb", OPB), answer).refused("x1 two values")
    formula = write("a.cnf", "p cnf 1 2\n1 0\n-1 0\n")
    openlm("solve", formula, "--chooser=none").refused("not for task=sat")


def test_a_constant_that_cancels_a_large_cost_does_not_widen_the_proof():
    program = BinaryProgram([0.5, 0], [[1, 1], [0, 1]], 1, weights=[np.inf, 1e9])
    model = Model(checked_already(Excuses(program).linear))
    assert 0 < model.margin(model.cost(np.ones(2))) < 1e-4


def test_numbers_that_floats_would_round_are_left_to_the_local_search(openlm):
    text = f"h 1 2 0\n{2**53 + 1} -1 0\n{2**53} -2 0\n"
    result = openlm("solve", write("a.wcnf", text), "--time-limit=0.1")
    assert result.out.endswith(f"o {2**53}\ns SATISFIABLE\nv 01\n")
    assert "HiGHS is left out" in result.err
    alone = openlm("solve", write("b.wcnf", WCNF), "--time-limit=0.1", "--chooser=none")
    assert alone.out.endswith("o 4\ns SATISFIABLE\nv 010\n")
