"""Reading binary programs: the same problem, however it is saved, or a refusal that says why."""

import gzip
import itertools
import random
from decimal import Decimal

import pytest
from pysat.formula import WCNF as PySATFormula

import openlm as api
from openlm.files.sources import Input
from openlm.problems.programs import lp, wcnf
from openlm.problems.reading import read_records
from openlm.tasks.binary_program.task import BinaryPrograms
from openlm.tasks.maxsat.task import MaxSAT
from tests.helpers import DATA, needs_data
from tests.tasks.programs.helpers import (
    LP,
    MPS,
    OLD_WCNF,
    OPB,
    SAMPLES,
    WBO,
    WCNF,
    odd_program,
    write_opb,
)

COSTS = [None, None, 4, 6, None, 5, 7, 9]  # of the samples' assignments, from 000 to 111
ONE_COLUMN = (
    "NAME\nROWS\n N c\n L r\nCOLUMNS\n m 'MARKER' 'INTORG'\n x c 5 r 0.7\n m 'MARKER' 'INTEND'\n"
    "RHS\n s r 0.8 c 4\n{}ENDATA\n"
)
FIXED_MPS = """NAME          COVER
ROWS
 N  COST
 G  ROW A
 G  ROW B
COLUMNS
    SET 1     COST                 3   ROW A                1
    SET 2     COST                 4   ROW A                1
    SET 2     ROW B                1
    SET 3     COST                 2   ROW B                1
RHS
              ROW A                1   ROW B                1
BOUNDS
 BV BND       SET 1
 BV BND       SET 2
 BV BND       SET 3
ENDATA
"""
SAVINGS = {
    "as it is": str.encode,
    "on Windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "in UTF-16": lambda text: text.encode("utf-16"),
    "compressed": lambda text: gzip.compress(text.encode()),
    "without the last newline": lambda text: text.rstrip().encode(),
    "with blank lines": lambda text: ("\n" + text.replace("\n", "  \n\n")).encode(),
    "with tabs": lambda text: text.replace(" ", "\t").encode(),
}


def read(folder, name, data):
    (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    task = MaxSAT() if name.endswith("cnf") else BinaryPrograms()
    (record,) = read_records(task, folder / name, for_policy=True)
    return record.data


def costs_of(program):
    return [program.cost(x) for x in itertools.product((0, 1), repeat=program.variables)]


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("saving", SAVINGS)
def test_a_file_is_the_same_however_it_is_saved(tmp_path, name, saving):
    assert costs_of(read(tmp_path, name, SAVINGS[saving](SAMPLES[name]))) == COSTS


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.wcnf", "h 1 2 0 h 2 3 0\n3 -1 0 4 -2 0\n2\n-3 0"),
        ("a.wcnf", "H 1 1 2 0\nh +2 3 0\nh 1 -1 0\n0 1 0\n1 -1 0\n2 -1 0\n4 -2 0\n2 -3 0\n"),
        ("a.wcnf", OLD_WCNF.replace("\n10 1", "\n99 1")),
        ("a.opb", "min: 3 x1 + 4 x2 + 2 x3;\nx1 + x2 >= 1;\n-x2 - x3 <= -1;\n"),
        ("a.opb", "min: +3*a +4*b +2*c;\n+1*a +1*b >= +1; * the first\n+1*b\n+1*c >= 1;\n"),
        ("a.opb", "min: +3 x1 +4 x2 +1 x3 +1 x3;\n+1 ~x1 +1 ~x2 <= 1;\n0.5 x2 +0.25 x3 >= 0.2;\n"),
        ("a.opb", "+1 x3 +1 x2 >= 1 ;\n+1 x2 +1 x1 >= 1 ;\nmin: +2 x3 +4 x2 +3 x1 ;\n"),
        ("a.lp", LP.replace("Binary", "Bounds\n x1 <= 1\n x2 <= 1\n x3 <= 1\nGeneral")),
        ("a.lp", "min 3x1+4x2+2 * x3\nst\nx1+x2-1>=0\n1 <= x2 + x3 <= 2\nbin x1 x2 x3\nend"),
        ("a.lp", LP.replace(" b:", "Lazy Constraints\n b:").replace("x2", "take[a-b,1]")),
        ("a.lp", LP.replace("x1 + x2 >= 1", "0.1 x1 + 0.2 x1 + x2 >= 0.3")),
        ("a.lp", LP.replace("x1", "René").replace("x2", "Renè").encode("cp1252")),
        ("a.mps", MPS.replace("\n ", "\n").replace("rhs", "RHS")),
        ("a.mps", MPS.replace(" G b", "LAZYCONS\n G b").replace(" bnd", "").replace(" rhs", "")),
        (
            "a.mps",
            MPS.replace("ROWS", "OBJNAME\n obj\nROWS\n N other").replace(
                "x2 b 1", "x2 b 1 other 9"
            ),
        ),
        ("a.mps", FIXED_MPS),
        ("a.mps", MPS.replace("obj 3", "obj 0.3D+01").replace("bnd x1", "x1 1")),
        (
            "a.lp",
            "\\* mine *\\\n"
            + LP.replace("3 x1", "3x1").replace("x1 + x2 >= 1", "-x1 + -1 x2 <= -1"),
        ),
        ("a.lp", LP.replace("x1 + x2 >= 1", "- x1 + -1 x2 <= -1")),
    ],
)
def test_a_file_is_the_same_however_it_is_typed(tmp_path, name, text):
    assert costs_of(read(tmp_path, name, text)) == COSTS


@pytest.mark.parametrize(
    ("name", "text", "costs"),
    [
        ("a.wcnf", "p wcnf 1 2\n5 1 0\n7 -1 0\n", [5, 7]),  # without a top, all are soft
        ("a.cnf", "p cnf 1 3\n1 0\n1 0\n-1 0\n", [2, 1]),
        ("a.wcnf", "4 0\nh 1 0\n", [None, 4]),
        ("a.wcnf", "h 0\n1 1 0\n", [None, None]),
        ("a.wcnf", f"{2**62} 1 0\n{2**62 - 1} -1 0\n", [2**62, 2**62 - 1]),
        ("a.wcnf", "7.25 1 0\n1e1 -1 0\n", [Decimal("7.25"), 10]),
        ("a.wcnf", "-5 1 -2 0\n", [0, -5, 0, 0]),
        ("a.opb", "min: +1e+06 x1 ;\n", [0, 10**6]),
        ("a.opb", "+1e-05 x1 >= 1 ;\n", [None, None]),
        ("a.opb", "min: 3e1;\n@one 1 e1 >= 1;\n", [None, 3]),
        ("a.opb", "min: 3 René +2 Renè;\n".encode("cp1252"), [0, 2, 3, 5]),
        ("a.opb", "min: +5 ~x1 ;\n", [5, 0]),
        ("a.opb", "max: 0.1 x1 +0.2 x1 ;\n", [0, Decimal("0.3")]),
        ("a.wbo", "soft: 3 ;\n[2] +1 x1 = 1 ;\n[3] +1 x1 = 0 ;\n", [2, None]),
        ("a.mps", "*SENSE:Maximize\n" + ONE_COLUMN.format(""), [-4, 1]),
        ("a.mps", ONE_COLUMN.format("BOUNDS\n BV b x\n FX b x 0\n"), [-4, None]),
        ("a.mps", ONE_COLUMN.format("RANGES\n g r -0.1\n"), [None, 1]),
        ("a.lp", "Maximize\n obj: 2 x + 10\nSubject To\nBinary\n x\nEnd\n", [10, 12]),
        ("a.lp", "Minimize\n obj: x\nSubject To\nBounds\n x = 1\nGeneral\n x\nEnd\n", [None, 1]),
    ],
)
def test_a_cost_is_what_the_file_states(tmp_path, name, text, costs):
    assert costs_of(read(tmp_path, name, text)) == costs


def test_a_program_that_is_written_is_read_back(tmp_path):
    for seed in range(20):
        program = odd_program(seed)
        program.constant = 0
        # The format has no ranges, so a soft one would become two rows.
        program.upper[program.is_soft] = float("inf")
        write_opb(program, tmp_path / "written")
        again = read(tmp_path, "a.opb", (tmp_path / "written").read_text())
        assert costs_of(again) == costs_of(program)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.wcnf", WCNF[:-3], "line 6.*no closing 0"),
        ("a.wcnf", OLD_WCNF[:-7], "line 1.*declares 5 clauses, but the file has 4"),
        ("a.wcnf", "h 1 0\nx -1 0\n", "line 2.*h or a weight"),
        ("a.wcnf", "c nothing\n", "the file is empty"),
        ("a.wcnf", "7 1 0\nh 1 3 4 <= 1\n", "line 2.*cardinality"),
        ("a.opb", OPB.replace(";", "").replace("min", "*"), "line 3.*no closing semicolon"),
        ("a.opb", OPB.replace("1 ;", "1", 1), "line 3.*no closing semicolon"),
        ("a.wcnf", "p wcnf 1 1 9\n1 2 0\n", "line 2.*beyond the header's 1"),
        ("a.wcnf", f"{2**63} 1 0\n", "line 1.*overflow"),
        ("a.wcnf", f"{2**62} 1 0\n{2**62} -1 0\n", "add up to 2\\^63 or more"),
        ("a.opb", OPB[:-2], "line 4.*no closing semicolon"),
        ("a.opb", OPB[:-19], "declares 2 constraints, but the file has 1"),
        ("a.opb", "min: 1 x1;\n+2 x1 x2 >= 1;\n", "line 2.*product of literals"),
        ("a.opb", "12345678901234567890 x4 >= 1;\n", "line 1.*overflow"),
        ("a.opb", "min: 1 x1;\n1 x1 > 0;\n", "line 2.*then >=, <= or ="),
        ("a.opb", "min: 1 x1;\n+1 x1 +1 x2!= 1;\n", "line 2.*'!'"),
        ("a.opb", "min: +1 a-b +2 c;\n", "a-b one name or two"),
        ("a.wbo", "min: 1 x1;\n" + WBO, "line 2.*only one of them"),
        ("a.lp", LP.replace(" x1 x2 x3", " x1 x2"), "x3 is continuous"),
        ("a.lp", LP.replace("Binary", "General"), "x1 is a general integer"),
        ("a.lp", LP.replace("+ 2 x3", "+ [ 2 x3 * x1 ] / 2"), "products of variables"),
        ("a.lp", LP[:-4], "line 7.*without End"),
        ("a.lp", LP.replace("x2 >= 1", "x2 >= 2 x3"), "line 4.*one number to end its line"),
        ("a.lp", LP.replace(" b: x2", " b: x1 = 1 -> x2"), "line 5.*indicator"),
        ("a.lp", LP.replace("End", "Semi-Continuous\n x1\nEnd"), "semi continuous"),
        ("a.lp", LP.replace("End", "SOS\n s: S1:: x1:1 x2:2\nEnd"), "special ordered sets"),
        ("a.lp", LP.replace("x3", "bin").replace(" bin\nEnd", "\nbin\nEnd"), "bin is called like"),
        (
            "a.lp",
            "\\* PuLP *\\\n" + LP.replace("x1", "3d").replace("\n ", "\n"),
            "3d begins with a digit",
        ),
        ("a.lp", LP.replace("3 x1", "9007199254740993 x1"), "2\\^53"),
        ("a.lp", "max: 3 x + 2 y;\nc: x + y <= 4;\nint x, y;\n", "lp_solve"),
        ("a.mps", MPS[:-7], "without ENDATA"),
        ("a.mps", MPS.replace("rhs a", "rhs A"), "line 12: ROWS has no row A"),
        ("a.mps", MPS.replace("x2 b", "x2 B"), "ROWS has no row 'B'"),
        ("a.mps", MPS.replace("x2 b", "x2 a"), "x2 two coefficients"),
        ("a.mps", MPS.replace("bnd x3", "bnd x4"), "COLUMNS has no variable x4"),
        ("a.mps", MPS.replace("BV bnd x3", "SC bnd x3 1"), "semi-continuous"),
        ("a.mps", MPS.replace("BV bnd x3", "UI bnd x3 -1"), "negative upper bound"),
        ("a.mps", MPS.replace("ENDATA", "QUADOBJ\n x1 x2 1\nENDATA"), "products of variables"),
        ("a.mps", MPS.replace("BOUNDS", "LIMITS"), "LIMITS is no section"),
        ("a.mps", MPS.replace(" b 1\nBOUNDS", "\n other b 1\nBOUNDS"), "two sets"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(tmp_path, name, text, message):
    with pytest.raises(api.InputError, match=message):
        read(tmp_path, name, text)


def test_many_rows_read_at_once_give_what_each_row_gives(tmp_path, monkeypatch):
    rng = random.Random(0)

    def term(n):
        return rng.choice(["+ ", "- ", "+2 ", "-0.5 ", "- 3e1 ", "+ 7 "]) + f"x{n}"

    rows = (
        f" r{n}: {rng.choice(['', '2 ', '-'])} x9 {' '.join(map(term, rng.sample(range(9), 3)))}\n"
        f"  {rng.choice(['<=', '>=', '=', '=<'])} {rng.choice(['1', '-2', '- 3', '+0.5'])}\n"
        for n in range(60)
    )
    (tmp_path / "a.lp").write_text(f"Minimize\n x0\nSubject To\n{''.join(rows)}End\n")
    monkeypatch.setattr(lp, "_AT_ONCE", 300)
    with Input(tmp_path / "a.lp") as given:
        with monkeypatch.context() as patch:
            patch.delattr(lp._Reader, "_row")
            quick = lp.read_lp(given.only())
        monkeypatch.setattr(lp._Reader, "_plain_rows", lambda *_: False)
        plain = lp.read_lp(given.only())
    assert (quick.matrix != plain.matrix).nnz == 0
    for field in ("lower", "upper", "names", "row_names"):
        assert list(getattr(quick, field)) == list(getattr(plain, field))


def test_a_formula_on_one_line_is_not_scanned_again_for_each_clause(tmp_path, monkeypatch):
    class Line(str):
        scans = 0

        def __contains__(self, text):
            Line.scans += 1
            return super().__contains__(text)

    read_clauses = wcnf._Parser._read_clauses
    monkeypatch.setattr(wcnf._Parser, "_read_clauses", lambda own, x: read_clauses(own, Line(x)))
    assert read(tmp_path, "a.wcnf", "3 1 -2 0 " * 100).rows == 100
    assert Line.scans < 5


def test_a_formula_of_pysat_is_taken():
    (line,) = api.predict("maxsat", PySATFormula(from_string=OLD_WCNF), max_flips=100)
    assert (line["values"], line["cost"], line["status"]) == ([0, 1, 0], 4, "feasible")


@needs_data
@pytest.mark.parametrize(
    ("name", "cost"),
    [
        ("maxsat/scp41.wcnf.xz", 429),
        ("maxsat/random-max2sat.wcnf.xz", 40),
        ("programs/p0033.mps.xz", 3089),
        ("programs/garden9x9.opb", 20),
    ],
)
def test_a_public_file_gets_its_optimum(name, cost):
    task = "maxsat" if "wcnf" in name else "binary_program"
    assert api.predict(task, DATA / name, max_flips=400_000)[0]["cost"] == cost
